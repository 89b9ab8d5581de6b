/** Builds and starts the hosted entry on a host's own Deno, with no flags but `-A`. */
import { join } from "node:path";
import { copySource } from "./release.ts";
import { runProgram } from "./run_program.ts";
import { createClient, PASSWORD, ROOT, startServer } from "./server.ts";
import { createSignedInClient } from "./visitor.ts";

/** The version that Deno Deploy documents. */
export const OUTDATED_DENO_VERSION = "2.5.0";

/** Returns the path of the executable. */
export async function fetchOutdatedDeno() {
  const name = `@deno/linux-${Deno.build.arch === "aarch64" ? "arm64" : "x64"}-glibc`;
  const cwd = join(ROOT, ".cache/host_deno");
  await Deno.mkdir(cwd, { recursive: true });
  const args = ["cache", "--no-config", "--node-modules-dir=auto", `npm:${name}@${OUTDATED_DENO_VERSION}`];
  await runProgram(Deno.execPath(), args, { cwd });
  const path = join(cwd, "node_modules", name, "deno");
  await Deno.chmod(path, 0o755);
  return path;
}

/** Runs the build step on a copy of the source, for the config of `home`. Returns a function that starts the entry. */
export async function buildHostedEntry(home, hostDeno) {
  const options = {
    cwd: join(home.root, "app"),
    env: {
      BULKHEAD_CONFIG: join(home.path, "config.yaml"),
      BULKHEAD_CACHE: home.env.BULKHEAD_CACHE,
      BULKHEAD_ADMIN_PASSWORD: PASSWORD,
      BULKHEAD_SECRET_KEY: "0123456789abcdef".repeat(4),
      DENO_SERVE_ADDRESS: "tcp:127.0.0.1:0",
      // Deno 2.5.0 does not read NODE_EXTRA_CA_CERTS, which a private registry may need.
      DENO_TLS_CA_STORE: "system,mozilla",
    },
  };
  await copySource(options.cwd);
  await runProgram(hostDeno, ["run", "-A", "deploy/prepare.ts"], options);
  const host = {
    spawn: (args) =>
      new Deno.Command(hostDeno, { ...options, args, stdout: "piped", stderr: "piped" }).spawn(),
  };
  return () => startServer(host, { args: ["run", "-A", "deploy/hosted.ts"] });
}

/** A client with a new token of the admin that `BULKHEAD_ADMIN_PASSWORD` creates. */
export async function createAdminClient(server) {
  const login = await createSignedInClient(server.url, "admin");
  const { token } = (await login.post("/api/auth/tokens", { name: "test", expires_in_days: 1 })).body;
  return createClient(server.url, token);
}
