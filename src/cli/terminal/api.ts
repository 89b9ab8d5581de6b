/** The gateway's HTTP API, over its Unix socket. `fetch` would need permission for a TCP host as well. */
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import type { RunEvent } from "../../protocol/http/threads.ts";

export type ApiClient = ReturnType<typeof createApiClient>;

async function* readRunEvents(response: IncomingMessage): AsyncGenerator<RunEvent> {
  const events: RunEvent[] = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data)) });
  for await (const text of response.setEncoding("utf8")) {
    parser.feed(text);
    yield* events.splice(0);
  }
}

/** Each method rejects with the `detail` of an error response. */
export function createApiClient(socketPath: string) {
  async function sendRequest(method: string, path: string, body?: unknown): Promise<IncomingMessage> {
    const headers = { "content-type": "application/json" };
    const outgoing = request({ socketPath, method, path, headers }).end(JSON.stringify(body));
    const [response] = await once(outgoing, "response") as [IncomingMessage];
    if (response.statusCode !== 200) throw new Error((await json(response) as { detail: string }).detail);
    return response;
  }

  return {
    get: <Reply>(path: string) => sendRequest("GET", path).then(json) as Promise<Reply>,
    post: <Reply>(path: string, body = {}) => sendRequest("POST", path, body).then(json) as Promise<Reply>,
    /** Resolves once the gateway has accepted the run. */
    startRun: (path: string, body: unknown) => sendRequest("POST", path, body).then(readRunEvents),
  };
}
