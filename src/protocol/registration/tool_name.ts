import { createHash } from "node:crypto";
import { getToolNamePrefix } from "./types.ts";

/** The name under which the model sees a contribution's tool. The hash keeps truncated names unique. */
export function getModelToolName(namespace: string, name: string): string {
  const hash = createHash("sha256").update(`${namespace}:${name}`).digest("hex").slice(0, 12);
  return `${getToolNamePrefix(namespace)}${name.slice(0, 25)}_${hash}`;
}
