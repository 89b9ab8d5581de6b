/** Replaces credentials in a response. Text here is Latin-1, so that each character is one byte. */
import { Buffer } from "node:buffer";
import { Transform } from "node:stream";
import type { Replacement } from "./echo_forms.ts";

/** Returns the text up to the end of the last match, with the matches replaced, and the text after it. */
function replaceMatches(text: string, replacements: Replacement[]): [replaced: string, rest: string] {
  const indexes = replacements.map(([secret]) => text.indexOf(secret));
  let replaced = "";
  let offset = 0;
  while (true) {
    let first = -1;
    for (const [candidate, [secret]] of replacements.entries()) {
      let index = indexes[candidate]!;
      if (index >= 0 && index < offset) index = indexes[candidate] = text.indexOf(secret, offset);
      if (index < 0) continue;
      const isLongerMatch = index === indexes[first] && secret.length > replacements[first]![0].length;
      if (first < 0 || index < indexes[first]! || isLongerMatch) first = candidate;
    }
    if (first < 0) return [replaced, text.slice(offset)];
    const [secret, substitute] = replacements[first]!;
    replaced += text.slice(offset, indexes[first]) + substitute;
    offset = indexes[first]! + secret.length;
  }
}

export function replaceEchoes(text: string, replacements: Replacement[]): string {
  if (!replacements.some(([secret]) => text.includes(secret))) return text;
  return replaceMatches(text, replacements).join("");
}

/** The number of printable ASCII characters at the end of `text`, up to `maxLength`. */
function countTrailingPrintable(text: string, maxLength: number): number {
  let length = 0;
  while (length < maxLength && /[ -~]/.test(text.charAt(text.length - 1 - length))) length++;
  return length;
}

/**
 * A match may span chunks, so the end of each chunk is held back. Neither the amount nor the delay depends on whether
 * it resembles a secret, or the sandbox could guess one a byte at a time. Secrets are printable ASCII, so everything
 * up to any other byte, such as a line break, passes at once.
 */
export function createEchoFilter(replacements: Replacement[]): Transform {
  const maxHeldLength = Math.max(...replacements.map(([secret]) => secret.length)) - 1;
  let held: Buffer = Buffer.alloc(0);
  return new Transform({
    transform(chunk: Buffer, _encoding, callback) {
      let bytes = Buffer.concat([held, chunk]);
      const [replaced, rest] = replaceMatches(bytes.toString("latin1"), replacements);
      // Encoding costs far more than the search, so only changed text is encoded.
      if (replaced) {
        bytes = Buffer.concat([Buffer.from(replaced, "latin1"), bytes.subarray(bytes.length - rest.length)]);
      }
      const releasedLength = bytes.length - countTrailingPrintable(rest, maxHeldLength);
      held = bytes.subarray(releasedLength);
      callback(null, releasedLength > 0 ? bytes.subarray(0, releasedLength) : undefined);
    },
    flush: (callback) => callback(null, held.length > 0 ? held : undefined),
  });
}
