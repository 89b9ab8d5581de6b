/** What the launcher and a sandbox share about the system queries that `sandbox/node_compat/system_info.ts` answers. */

/** What `os.homedir()` returns in a sandbox. Reads below it fail with `ENOENT`, so a package finds no dotfiles. */
export const SANDBOX_HOME_DIRECTORY = "/nonexistent";

/** The exports that a sandbox replaces, by built-in module. */
export const REPLACED_EXPORTS = {
  os: [
    "cpus",
    "freemem",
    "getPriority",
    "homedir",
    "hostname",
    "loadavg",
    "networkInterfaces",
    "release",
    "totalmem",
    "uptime",
    "userInfo",
    "version",
  ],
  process: [
    "availableMemory",
    "constrainedMemory",
    "getegid",
    "geteuid",
    "getgid",
    "getgroups",
    "getuid",
    "umask",
  ],
  // Its facade only triggers the replacement, ahead of a `createRequire(url)("os")`.
  module: [],
} as const;

/** By built-in module. */
export type ExportNames = Record<string, readonly string[]>;

/**
 * Returns, by `node:` specifier, the URL of a module to import in its place. Deno binds a built-in's named exports
 * to the originals, and its `syncBuiltinESMExports` is a no-op, so a facade exports the replacements.
 */
export function createFacadeUrls(extraExports: ExportNames = {}): Map<string, string> {
  return new Map(
    Object.keys({ ...REPLACED_EXPORTS, ...extraExports }).map((moduleName) => {
      const specifier = `node:${moduleName}`;
      const names = [REPLACED_EXPORTS as ExportNames, extraExports].flatMap((table) =>
        table[moduleName] ?? []
      );
      const source = `export * from "${specifier}"; export { default } from "${specifier}";` +
        `export const { ${names.join(", ")} } = process.getBuiltinModule("${specifier}");`;
      return [specifier, `data:text/javascript,${encodeURIComponent(source)}`];
    }),
  );
}
