import { createHash } from "node:crypto";

/** A pseudorandom sequence seeded by `name`. The interleaving of sequences is not deterministic. */
export function createRandom(name) {
  let drawCount = 0;
  const nextInteger = (end) =>
    createHash("sha1").update(`${name} ${drawCount++}`).digest().readUInt32BE() % end;
  return { nextInteger, pickItem: (items) => items[nextInteger(items.length)] };
}
