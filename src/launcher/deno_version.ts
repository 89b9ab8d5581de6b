/** The release that the tests run on. Older ones lack fixes to the permission checks that sandboxes depend on. */
export const MINIMUM_DENO_VERSION = "2.9.10";

/** Uses only APIs that older releases have. */
export function isDenoOutdated(): boolean {
  return Deno.version.deno.localeCompare(MINIMUM_DENO_VERSION, "en", { numeric: true }) < 0;
}

/** Exits with code 1 if this Deno is older than `MINIMUM_DENO_VERSION`. */
export function exitIfDenoIsOutdated(): void {
  if (!isDenoOutdated()) return;
  console.error(
    `Bulkhead requires Deno ${MINIMUM_DENO_VERSION} or later, but ${Deno.execPath()} is Deno ${Deno.version.deno}. ` +
      `Older releases lack permission fixes that plugin sandboxes depend on. Run "deno upgrade".`,
  );
  Deno.exit(1);
}
