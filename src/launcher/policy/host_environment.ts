/** The launcher's paths and environment variables. A child process inherits only the variables selected for it. */
import { resolve } from "node:path";
import type { HostPaths } from "../config/paths.ts";

export type Environment = Record<string, string>;

export interface HostEnvironment {
  hostPaths: HostPaths;
  environment: Environment;
}

/** Each names a PEM file of additional CA certificates. */
export const CA_FILE_VARIABLES = ["DENO_CERT", "NODE_EXTRA_CA_CERTS"];
export const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
/** Deno's own HTTP client and TLS read these. A process inherits them, but its JavaScript cannot read them. */
export const NETWORK_VARIABLES = [
  ...PROXY_VARIABLES,
  ...CA_FILE_VARIABLES,
  "DENO_TLS_CA_STORE",
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
];
export const QUIET_ENVIRONMENT = { DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1" };

export function getHostEnvironment(hostPaths: HostPaths): HostEnvironment {
  const environment = Deno.env.toObject();
  // Child processes have other working directories.
  for (const name of [...CA_FILE_VARIABLES, "SSL_CERT_FILE"]) {
    if (environment[name]) environment[name] = resolve(environment[name]);
  }
  return { hostPaths, environment };
}

export function pickVariables(environment: Environment, names: string[]): Environment {
  return Object.fromEntries(Object.entries(environment).filter(([name]) => names.includes(name)));
}

/** Picks `NETWORK_VARIABLES`, in upper and lower case. */
export function pickNetworkVariables(environment: Environment, excludedNames: string[] = []): Environment {
  const names = NETWORK_VARIABLES.filter((name) => !excludedNames.includes(name));
  return pickVariables(environment, names.flatMap((name) => [name, name.toLowerCase()]));
}
