import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";

const STATUSES_WITHOUT_BODY = [204, 205, 304];

/** Converts a `node:http` response, whose body then streams through the result. */
export function toWebResponse(message: IncomingMessage): Response {
  const headers = Object.entries(message.headersDistinct)
    .flatMap(([name, values = []]) => values.map((value): [string, string] => [name, value]));
  const status = message.statusCode!;
  if (!STATUSES_WITHOUT_BODY.includes(status)) {
    return new Response(Readable.toWeb(message) as ReadableStream, { status, headers });
  }
  message.on("error", () => {}).resume();
  return new Response(null, { status, headers });
}
