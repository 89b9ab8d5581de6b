/**
 * Loopback mocks that speak a provider's wire format and refuse what its documentation says that it refuses.
 *
 * A reply is `{ text, calls: [{ name, args }] }`, or `{ status, message }` for an error in the provider's format.
 * Every reply has signed reasoning, and reports 100 input tokens, of which 60 are cached, and 20 output tokens.
 */
import { API_KEY, createEventStreamResponse } from "../model.ts";
import { ANTHROPIC } from "./anthropic.ts";
import { DEEPSEEK } from "./deepseek.ts";
import { GOOGLE } from "./google.ts";
import { AZURE, OPENAI } from "./responses.ts";

export const APIS = {
  "openai": OPENAI,
  "anthropic": ANTHROPIC,
  "google": GOOGLE,
  "azure": AZURE,
  "deepseek": DEEPSEEK,
  // The strictest server that is reached through this provider.
  "openai-compatible": DEEPSEEK,
};
export const PROVIDER_NAMES = Object.keys(APIS);

export function startProvider(provider) {
  const api = APIS[provider];
  const stopController = new AbortController();
  let queue = [];

  async function handleRequest(incoming) {
    const body = await incoming.json();
    const createError = (status, message) => Response.json(api.createErrorBody(status, message), { status });
    const { pathname } = new URL(incoming.url);
    if (pathname === "/v1/chat/completions" && api === OPENAI) {
      return createError(
        400,
        `Function tools are not supported for ${api.model} in ${pathname}. Use /v1/responses.`,
      );
    }
    if (pathname !== `/v1${api.path}`) return createError(404, "Unknown path.");
    if (!incoming.headers.get(api.keyHeader)?.endsWith(API_KEY)) return createError(401, "No key.");
    const refusal = api.findRefusal(body);
    if (refusal) {
      mock.refusals.push(refusal);
      return createError(400, refusal);
    }
    // The requests that search for a rejected tool have this output limit, and are no part of the script.
    if (body.generationConfig?.maxOutputTokens === 16) {
      return createEventStreamResponse(api.createEvents({ deltas: ["Hi"], calls: [] }, body));
    }
    mock.requests.push(body);
    const { status, message, text = "", calls = [] } = queue.shift() ??
      { status: 400, message: "No reply is left." };
    if (status) return createError(status, message);
    const reply = {
      deltas: text.match(/[^]{1,3}/g) ?? [],
      calls: calls.map((call) => ({ ...call, id: `call_${crypto.randomUUID().slice(0, 8)}` })),
    };
    return createEventStreamResponse(api.createEvents(reply, body));
  }

  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, signal: stopController.signal, onListen() {} },
    handleRequest,
  );
  server.unref();
  const mock = {
    config: {
      provider,
      name: api.model,
      base_url: `http://127.0.0.1:${server.addr.port}/v1`,
      api_key: API_KEY,
    },
    /** The bodies of the accepted requests. */
    requests: [],
    refusals: [],
    script(...replies) {
      queue = replies;
      Object.assign(mock, { requests: [], refusals: [] });
    },
    [Symbol.dispose]: () => stopController.abort(),
  };
  return mock;
}
