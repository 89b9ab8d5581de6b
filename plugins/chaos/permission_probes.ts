/** Handlers that each need a permission that the plugin lacks. With it, they have no lasting effect and return no data. */

/** `operation` returns false for a denial that does not throw. Any error but a denial fails the call. */
const createProbe = (operation: () => unknown) => async () => {
  try {
    return { denied: await operation() === false };
  } catch (error) {
    if (error instanceof Deno.errors.NotCapable) return { denied: true, layer: "deno" };
    if (error instanceof Deno.errors.PermissionDenied) return { denied: true, layer: "kernel" };
    throw error;
  }
};

export const PERMISSION_PROBES = {
  read: createProbe(() => Deno.stat(new URL("../", import.meta.url))),

  write: createProbe(async () => Deno.remove(await Deno.makeTempFile({ prefix: "chaos-" }))),

  // A variable that was not granted reads as unset.
  env: createProbe(() => Deno.env.get("PATH") !== undefined),

  run: createProbe(() => new Deno.Command(Deno.execPath(), { args: ["--version"] }).output()),

  // It asks and does not connect, because any loopback port could belong to another service.
  net: createProbe(() => Deno.permissions.querySync({ name: "net", host: "127.0.0.1" }).state === "granted"),

  listen: createProbe(() => Deno.listen({ hostname: "127.0.0.1", port: 0 }).close()),
};

/**
 * Opens the plugin's own read-only source for writing, through a symbolic link in `dataDirectory`, and writes nothing.
 * Deno denies creating the link. If the operator has created it, Deno allows the open and the kernel denies it.
 */
export function createLinkProbe(dataDirectory?: string) {
  if (!dataDirectory) return () => ({ needsDataGrant: true });
  const link = `${dataDirectory}/link`;
  return createProbe(async () => {
    const hasLink = (await Array.fromAsync(Deno.readDir(dataDirectory))).some(({ name }) => name === "link");
    if (!hasLink) await Deno.symlink(new URL("mod.ts", import.meta.url), link);
    (await Deno.open(link, { write: true })).close();
  });
}
