/** What the audit says of an entry of `mcp_servers:` that it does not say of a plugin. */
import { scryptSync } from "node:crypto";
import { isSecretName } from "../../launcher/config/interpolation.ts";
import type { PluginConfig } from "../../launcher/config/plugin_config.ts";
import { isSecretHeader } from "../../launcher/config/remote_servers.ts";
import { getPackageName, type McpServerSpec } from "../../protocol/mcp_server.ts";

/** The same for every version of the server. `source` is its `PluginSpec.source`. */
export function getServerSourceId(server: McpServerSpec, source: string): string {
  if (server.kind !== "package") return source;
  return `npm:${getPackageName(server.package)}${server.bin ? ` ${server.bin}` : ""}`;
}

/** The names of the variables or headers that the config gives the server. Their values may be secrets. */
export function listServerSettings(server: McpServerSpec): string[] {
  return Object.keys(server.kind === "url" ? server.headers : server.env);
}

/** Sorts the entries of `mapping` by name, and omits each value that is a secret, so that it can be rotated. */
function listPlainEntries(mapping: unknown, isSecret: (name: string, value: string) => boolean) {
  return Object.entries(mapping ?? {}).sort(([a], [b]) => a < b ? -1 : 1)
    .map(([name, value]) => typeof value === "string" && isSecret(name, value) ? [name] : [name, value]);
}

/**
 * A digest for each key of a server's entry that only the server interprets, so that any change may be more access, as
 * removing `--read-only` is. A value may contain a literal password, so the hash function is a slow one.
 */
export function computeSettingDigests({ name, rawServerEntry }: PluginConfig): Record<string, string> {
  if (!rawServerEntry) return {};
  const { url, headers, args, env } = rawServerEntry;
  const settings = url === undefined
    ? { args: args ?? [], env: listPlainEntries(env, isSecretName) }
    : { url, headers: listPlainEntries(headers, isSecretHeader) };
  return Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [
      `${key}Digest`,
      scryptSync(JSON.stringify(value), `mcp_servers.${name}.${key}`, 16).toString("hex"),
    ]),
  );
}

export function hasExactVersion(specifier: string): boolean {
  return /.@\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(specifier);
}
