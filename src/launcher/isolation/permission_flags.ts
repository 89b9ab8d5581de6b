import type { Access } from "../policy/sandbox_policy.ts";

/** Merges `accesses` into Deno's `--allow-*` flags. Throws if a value contains their separator, the comma. */
export function formatPermissionFlags(accesses: Access[]): string[] {
  return (["read", "write", "net", "env"] as const).flatMap((kind) => {
    const values = [...new Set(accesses.flatMap((access) => access[kind] ?? []))];
    const invalidValue = values.find((value) => value.includes(","));
    if (invalidValue) throw new Error(`Deno cannot be given access to ${invalidValue}: it has a comma.`);
    // With no value, the flag would allow everything.
    return values.length > 0 ? [`--allow-${kind}=${values.join(",")}`] : [];
  });
}
