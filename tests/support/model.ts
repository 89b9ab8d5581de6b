/**
 * A scripted model on loopback that speaks the OpenAI and Anthropic streaming formats.
 *
 * A reply is a string, a function from the request to a reply, or an object with any of:
 * - `text`: a string, or a list of deltas. A promise in the list blocks the stream until it resolves.
 * - `calls`: `[{ name, args, id }]`. `args` that is a string is sent as it is.
 * - `reasoning`, `finish` (the provider's own finish reason), `delayMs`.
 * - `status`, `error`, `headers`: an HTTP failure.
 * - `chunks`: the events' data, in place of all the above. A string is sent as it is.
 */
import { sleep } from "./server.ts";

export const API_KEY = "sk-mock-0123456789abcdef";
/** Put it in `text` or `chunks` for a stream that stays open until its client disconnects. */
export const FOREVER = new Promise(() => {});

/** One event of an OpenAI stream. */
export const createOpenAiChunk = (delta, finish_reason = null) => ({
  id: "chatcmpl-1",
  object: "chat.completion.chunk",
  created: 1,
  model: "mock",
  choices: [{ index: 0, delta, finish_reason }],
});

function* createOpenAiEvents({ deltas, calls, reasoning, finish }) {
  yield createOpenAiChunk({ role: "assistant", content: "" });
  if (reasoning) yield createOpenAiChunk({ reasoning_content: reasoning });
  for (const content of deltas) yield content instanceof Promise ? content : createOpenAiChunk({ content });
  for (const [index, { id, name, json }] of calls.entries()) {
    yield createOpenAiChunk({
      tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }],
    });
    yield createOpenAiChunk({ tool_calls: [{ index, function: { arguments: json } }] });
  }
  yield createOpenAiChunk({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop"));
  yield "[DONE]";
}

/** The events of an Anthropic stream. Each block is its start and its deltas. */
export function* createAnthropicStream(blocks, stop_reason) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  yield { type: "message_start", message: { id: "msg_1", role: "assistant", model: "mock", usage } };
  for (const [index, [content_block, deltas]] of blocks.entries()) {
    yield { type: "content_block_start", index, content_block };
    for (const delta of deltas) {
      yield delta instanceof Promise ? delta : { type: "content_block_delta", index, delta };
    }
    yield { type: "content_block_stop", index };
  }
  yield { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage };
  yield { type: "message_stop" };
}

function createAnthropicEvents({ deltas, calls, reasoning, finish }) {
  const blocks = [];
  if (reasoning) {
    blocks.push([{ type: "thinking", thinking: "" }, [
      { type: "thinking_delta", thinking: reasoning },
      { type: "signature_delta", signature: `signed:${reasoning}` },
    ]]);
  }
  if (deltas.length > 0) {
    const parts = deltas.map((text) => text instanceof Promise ? text : { type: "text_delta", text });
    blocks.push([{ type: "text", text: "" }, parts]);
  }
  for (const { id, name, json } of calls) {
    blocks.push([{ type: "tool_use", id, name, input: {} }, [{
      type: "input_json_delta",
      partial_json: json,
    }]]);
  }
  return createAnthropicStream(blocks, finish ?? (calls.length > 0 ? "tool_use" : "end_turn"));
}

export const createProviderEvents = (provider, reply) =>
  (provider === "anthropic" ? createAnthropicEvents : createOpenAiEvents)(reply);

export function createEventStreamResponse(events, onCancel) {
  const iterator = events[Symbol.iterator]();
  const body = new ReadableStream({
    async pull(controller) {
      let next = iterator.next();
      for (; next.value instanceof Promise; next = iterator.next()) await next.value;
      if (next.done) return controller.close();
      const data = typeof next.value === "string" ? next.value : JSON.stringify(next.value);
      const name = next.value.type ? `event: ${next.value.type}\n` : "";
      controller.enqueue(new TextEncoder().encode(`${name}data: ${data}\n\n`));
    },
    cancel: onCancel,
  });
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

/** Extracts the same fields from a request of either format. */
function summarizeRequest(body, headers) {
  const blocks = body.messages.flatMap(({ content }) => Array.isArray(content) ? content : []);
  return {
    body,
    headers,
    /** The names of the tools in the request. */
    tools: (body.tools ?? []).map((tool) => tool.function?.name ?? tool.name),
    /** The text of every tool result so far. */
    results: [
      ...body.messages.filter(({ role }) => role === "tool"),
      ...blocks.filter(({ type }) => type === "tool_result"),
    ].map(({ content }) => content),
    /** Set once the client has disconnected from an unfinished stream. */
    abandoned: false,
  };
}

/** Starts the mock. Put `model.config` under `model:` in config.yaml. */
export function startModel({ provider = "openai-compatible", ...settings } = {}) {
  const stopController = new AbortController();
  let queue = [];

  async function handleRequest(incoming, { remoteAddr }) {
    const isAnthropic = incoming.url.endsWith("/messages");
    const body = await incoming.json().catch(() => undefined);
    // The run was cancelled while its request was being sent.
    if (!body) return new Response(null, { status: 400 });
    if (incoming.url.endsWith("/responses")) return new Response(null, { status: 404 });
    const request = { ...summarizeRequest(body, incoming.headers), port: remoteAddr.port };
    model.requests.push(request);
    let reply = queue.shift() ?? model.otherwise;
    if (typeof reply === "function") reply = await reply(request);
    if (typeof reply === "string") reply = { text: reply };
    if (reply.delayMs) await sleep(reply.delayMs);
    if (reply.status) {
      const error = { type: "invalid_request_error", message: reply.error ?? "Mock failure" };
      return Response.json({ type: "error", error }, { status: reply.status, headers: reply.headers });
    }
    const calls = (reply.calls ?? []).map((
      { name, args = {}, id = `call_${crypto.randomUUID().slice(0, 8)}` },
    ) => (
      { id, name, json: typeof args === "string" ? args : JSON.stringify(args) }
    ));
    const script = { ...reply, deltas: [reply.text ?? []].flat(), calls };
    const events = reply.chunks ??
      createProviderEvents(isAnthropic ? "anthropic" : "openai-compatible", script);
    return createEventStreamResponse(events, () => request.abandoned = true);
  }

  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, signal: stopController.signal, onListen() {} },
    handleRequest,
  );
  server.unref();
  const base_url = `http://127.0.0.1:${server.addr.port}/v1`;
  const model = {
    config: { provider, name: "mock", base_url, api_key: API_KEY, ...settings },
    requests: [],
    /** The reply after the script is exhausted. */
    otherwise: { status: 400, error: "The mock model has no reply left." },
    /** Sets the next replies, one for each request, and forgets earlier requests. */
    script(...replies) {
      queue = replies;
      model.requests = [];
    },
    [Symbol.asyncDispose]: () => Promise.resolve(stopController.abort()),
  };
  return model;
}
