import { isAbsolute, join } from "node:path";
import { statPath } from "./paths.ts";

/** Returns the path of `program` in the first absolute directory of `$PATH` that has it. */
export function findOnPath(program: string): string | undefined {
  return (Deno.env.get("PATH") ?? "").split(":").filter((directory) => isAbsolute(directory))
    .map((directory) => join(directory, program)).find((path) => statPath(path)?.isFile);
}
