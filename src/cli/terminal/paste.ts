/** Bracketed paste, which Deno's line editor does not support: a multi-line paste becomes one message. */
import { stdin, stdout } from "node:process";
import { Transform } from "node:stream";

const [START_MARKER, END_MARKER] = ["\x1b[200~", "\x1b[201~"];
/** Replaces a pasted line break while the line is being edited. */
export const PASTED_NEWLINE = "\u2424";

/** Returns a stateful function that strips the markers from each input chunk and replaces pasted line breaks. */
export function createPasteFilter(): (chunk: string) => string {
  let isPasting = false;
  let buffered = "";
  return (chunk) => {
    let keys = "";
    for (const character of chunk) {
      buffered += character;
      if (buffered === START_MARKER || buffered === END_MARKER) {
        [isPasting, buffered] = [buffered === START_MARKER, ""];
      }
      // A marker or a pasted CRLF may continue in the next chunk.
      while (
        !START_MARKER.startsWith(buffered) && !END_MARKER.startsWith(buffered) &&
        !(isPasting && buffered === "\r")
      ) {
        const [first] = buffered.match(isPasting ? /^\r\n|^./su : /^./su)!;
        keys += isPasting && /^[\r\n]/.test(first) ? PASTED_NEWLINE : first;
        buffered = buffered.slice(first.length);
      }
    }
    return keys;
  };
}

/** Enables bracketed paste, and returns the filtered stdin for a line editor. */
export function createKeyStream(): Transform {
  stdout.write("\x1b[?2004h");
  addEventListener("unload", () => stdout.write("\x1b[?2004l"));
  const filterChunk = createPasteFilter();
  const keys = new Transform({
    transform: (chunk, _encoding, done) => done(null, filterChunk(String(chunk))),
  });
  return Object.assign(stdin.setEncoding("utf8").pipe(keys), {
    setRawMode: (isRaw: boolean) => stdin.setRawMode(isRaw),
  });
}
