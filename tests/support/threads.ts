/** Runs threads through the HTTP API. `user` is a client, such as `server.as("alice")`. */
import assert from "node:assert/strict";
import { getFixturePath, waitUntil } from "./server.ts";

export async function createThread(user) {
  const { status, body } = await user.post("/api/threads");
  assert.equal(status, 200, JSON.stringify(body));
  return body.thread_id;
}

export const getThread = async (user, threadId) => (await user.get(`/api/threads/${threadId}`)).body;

/** Collects a stream's events. `finished` resolves to this same object, with `done` and the last `answer`. */
async function openRunStream(user, threadId, path, init = {}) {
  const disconnectController = new AbortController();
  const response = await user.fetch(`/api/threads/${threadId}/${path}`, {
    ...init,
    signal: disconnectController.signal,
  });
  if (response.status !== 200) assert.fail(`${response.status} ${await response.text()}`);
  const run = {
    threadId,
    headers: response.headers,
    events: [],
    /** Everything that the server sent. */
    raw: "",
    all: (type) => run.events.filter((event) => event.type === type),
    /** Waits for the event of this type at `index`. */
    next: (type, index = 0) => waitUntil(() => run.all(type)[index], `a ${type} event`),
    get done() {
      return run.all("done")[0];
    },
    /** The messages that the stream has shown, as a client would accumulate them. */
    get messages() {
      return run.events.reduce(
        (current, { type, message, messages }) =>
          type === "messages" ? messages : type === "message" ? [...current, message] : current,
        [],
      );
    },
    get answer() {
      return run.messages.findLast(({ type }) => type === "ai")?.content;
    },
    disconnect: () => disconnectController.abort(),
  };
  async function readEvents() {
    let rest = "";
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      run.raw += text;
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      for (const line of lines) if (line.startsWith("data: ")) run.events.push(JSON.parse(line.slice(6)));
    }
  }
  // An interrupted stream has no `done`.
  return Object.assign(run, { finished: readEvents().then(() => run, () => run) });
}

/** Starts a run and returns while it streams. `request` is a message, or a whole body. */
export async function startRun(user, request, threadId = undefined) {
  return await openRunStream(user, threadId ?? await createThread(user), "runs", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(typeof request === "string" ? { message: request } : request),
  });
}

/** Runs to the end: `const { answer, done, messages, events, threadId } = await runThread(user, "Hi")`. */
export const runThread = async (user, request, threadId = undefined) =>
  await (await startRun(user, request, threadId)).finished;

export const joinRun = (user, threadId) => openRunStream(user, threadId, "events");

export const answerApproval = (user, threadId, { approval_id }, approved) =>
  user.post(`/api/threads/${threadId}/approvals/${approval_id}`, { approved });

/** A config entry for the tools of the agent's own tests. */
export const TOOLS = {
  name: "kit",
  use: getFixturePath("agent/tools.ts"),
  permissions: { agent: ["middleware"] },
};

/** The inputs of the calls of the tool `pay` in a thread. */
export const listPayments = async (user, thread) =>
  JSON.parse((await user.tool("payments", { thread })).body.content);

/** A config entry for middleware that has these hooks. */
export const createMiddlewareEntry = (name, ...hooks) => ({
  name,
  use: getFixturePath("agent/middleware.ts"),
  config: { name, hooks },
  permissions: { agent: ["middleware"] },
});

/** A model's reply that calls one tool. */
export const createToolCallReply = (name, args = {}) => ({ calls: [{ name, args }] });

/** Checks the rule that providers enforce: each call has an id of its own, and one result right after it. */
export function assertPaired(messages) {
  const seen = new Set();
  let unansweredIds = [];
  for (const message of messages) {
    if (message.tool_call_id !== undefined) {
      assert.equal(message.tool_call_id, unansweredIds.shift());
      continue;
    }
    assert.deepEqual(unansweredIds, []);
    unansweredIds = (message.tool_calls ?? []).map(({ id }) => id);
    for (const id of unansweredIds) {
      assert(id !== "" && !seen.has(id) && seen.add(id), `call id "${id}" is not unique`);
    }
  }
  assert.deepEqual(unansweredIds, []);
}
