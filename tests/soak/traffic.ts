/**
 * What the soak's users do. Each operation gets `{ user, plugin, token, random, recordWrite }`, throws `RequestFailedError`
 * if it is refused or fails, and fails an assertion if its answer is not its own.
 */
import assert from "node:assert/strict";
import { FOREVER } from "../support/model.ts";
import { createClient, sleep } from "../support/server.ts";
import { answerApproval, getThread, joinRun, startRun } from "../support/threads.ts";
import { createCookieClient } from "../support/visitor.ts";
import { readOkBody, RequestFailedError } from "./findings.ts";
import { PLUGINS, SOURCE } from "./plugins.ts";

const createInput = ({ token, random }) => ({ token, waitMs: random.pickItem([0, 0, 0, 1, 20]) });

function assertOwnReply(reply, { user, plugin, token }) {
  assert.deepEqual(reply, { token, plugin, user: user.id });
}

function getToolContent({ content, is_error }) {
  if (is_error) throw new RequestFailedError(content);
  return content;
}

const callTool = async (user, name, args) => getToolContent(await readOkBody(user.tool(name, args)));

/** The mock model. A user's message is the calls to make; with none, the answer never ends. */
export function createModelReply({ body: { messages }, results }) {
  if (results.length > 0) return { text: ["Result: ", results[0]] };
  const calls = JSON.parse(messages.at(-1).content);
  return calls.length > 0 ? { calls, delayMs: 5 } : { text: ["Thinking", FOREVER] };
}

/** Starts a run, and gives `follow` the chance to interfere. Checks how it ended and what was stored. */
async function runAndVerify(user, calls, status, follow = (run) => run) {
  const started = await startRun(user, JSON.stringify(calls)).catch((error) => {
    throw new RequestFailedError(error.message);
  });
  try {
    const run = await (await follow(started)).finished;
    if (run.done?.status !== status) {
      throw new RequestFailedError(JSON.stringify(run.done ?? "The stream was cut off."));
    }
    const { messages } = (await getThread(user, run.threadId)).values;
    assert.deepEqual(messages, run.messages);
    return {
      answer: run.answer,
      results: messages.filter(({ type }) => type === "tool").map(getToolContent),
    };
  } finally {
    await readOkBody(user.call("DELETE", `/api/threads/${started.threadId}`));
  }
}

async function assertAnswered(job, tool, follow = undefined) {
  const calls = [
    { name: `${tool}_${job.plugin}`, args: createInput(job) },
    { name: "write_file", args: { file_path: "/notes.txt", content: job.token } },
  ];
  const { answer, results } = await runAndVerify(job.user, calls, "completed", follow);
  assertOwnReply(JSON.parse(results[0]), job);
  assert.equal(answer, `Result: ${results[0]}`);
}

const CONNECTED_PLUGINS = Object.keys(PLUGINS).filter((name) => PLUGINS[name].connection);

/**
 * `weight` is its relative frequency. One that is `guarded` also passes through every middleware. `targets` are the
 * plugins or MCP servers that support it; by default, every plugin.
 */
export const OPERATIONS = {
  action: {
    weight: 300,
    run: async (job) =>
      assertOwnReply(await readOkBody(job.user.action(job.plugin, "echo", createInput(job))), job),
  },
  "large action": {
    weight: 20,
    async run(job) {
      const token = job.token.repeat(job.random.nextInteger(1500));
      assertOwnReply(await readOkBody(job.user.action(job.plugin, "echo", { token })), { ...job, token });
    },
  },
  write: {
    weight: 100,
    async run({ user, plugin, token, recordWrite }) {
      await readOkBody(user.action(plugin, "set", { key: `written/${token}`, token }));
      recordWrite(`written/${token}`);
    },
  },
  transaction: {
    weight: 60,
    async run({ user, plugin, token, recordWrite }) {
      const key = await readOkBody(user.action(plugin, "count", { token }));
      recordWrite(key);
      assert.equal(await readOkBody(user.action(plugin, "get", { key })), token);
    },
  },
  "blocking action": {
    weight: 30,
    targets: ["pooled"],
    run: async (job) =>
      assertOwnReply(await readOkBody(job.user.action(job.plugin, "block", createInput(job))), job),
  },
  "upstream request": {
    weight: 300,
    targets: CONNECTED_PLUGINS,
    async run({ user, plugin, token }) {
      const owner = PLUGINS[plugin].connection === "team" ? "team" : user.id;
      assert.deepEqual(await readOkBody(user.action(plugin, "request", { token })), { token, owner });
    },
  },
  webhook: {
    weight: 150,
    targets: CONNECTED_PLUGINS,
    async run(job) {
      const { url } = job.user.webhooks.find(({ plugin }) => plugin === job.plugin);
      const reply = await readOkBody(createClient(url).post("", createInput(job)));
      job.recordWrite(`delivered/${job.token}`);
      assertOwnReply(reply, job);
    },
  },
  "MCP server's tool": {
    weight: 1,
    targets: ["local"],
    guarded: true,
    async run(job) {
      const input = { ...createInput(job), user: job.user.id };
      assertOwnReply(JSON.parse(await callTool(job.user, "local__echo", input)), job);
    },
  },
  bookmark: {
    weight: 20,
    async run({ user, token }) {
      const callBookmarks = (name, payload) => readOkBody(user.action("community.bookmarks", name, payload));
      const { id } = await callBookmarks("save", {
        thread_id: "t",
        message_id: token,
        label: "soak",
        text: token,
      });
      assert.deepEqual((await callBookmarks("search", { query: token })).items.map((item) => item.id), [id]);
      await callBookmarks("delete", { id });
    },
  },
  asset: {
    weight: 40,
    async run({ user, plugin }) {
      const { entry } = (await readOkBody(user.get("/api/plugins"))).find((each) =>
        each.namespace === plugin
      );
      assert.equal(await readOkBody(user.get(entry)), SOURCE);
    },
  },
  login: {
    weight: 1,
    async run(job) {
      const browser = createCookieClient(job.user.url);
      await readOkBody(browser.login(job.user.name));
      assertOwnReply(
        await readOkBody(browser.post(`/api/plugins/${job.plugin}/actions/echo`, createInput(job))),
        job,
      );
      await readOkBody(browser.post("/api/auth/logout"));
    },
  },
  "tool by HTTP": {
    weight: 100,
    guarded: true,
    run: async (job) =>
      assertOwnReply(JSON.parse(await callTool(job.user, `echo_${job.plugin}`, createInput(job))), job),
  },
  "tool by MCP": {
    weight: 60,
    guarded: true,
    async run(job) {
      const call = { name: `echo_${job.plugin}`, arguments: createInput(job) };
      const { content: [{ text }], isError } = await job.random.pickItem(job.user.mcp).callTool(call);
      assertOwnReply(JSON.parse(getToolContent({ content: text, is_error: isError })), job);
    },
  },
  "routed file": {
    weight: 20,
    guarded: true,
    async run({ user, plugin, token }) {
      const file_path = `/${plugin}/${token}/note.txt`;
      await callTool(user, "write_file", { file_path, content: token });
      assert.equal((await callTool(user, "read_file", { file_path })).trim(), `1\t${token}`);
      await callTool(user, "delete", { file_path });
    },
  },
  run: { weight: 20, guarded: true, run: (job) => assertAnswered(job, "echo") },
  "rejoined run": {
    weight: 5,
    guarded: true,
    run: (job) =>
      assertAnswered(job, "echo", async (run) => {
        run.disconnect();
        return await joinRun(job.user, run.threadId);
      }),
  },
  "approved run": {
    weight: 5,
    guarded: true,
    run: (job) =>
      assertAnswered(job, "ask", async (run) => {
        let hasEnded = false;
        run.finished.then(() => hasEnded = true);
        while (!hasEnded && run.all("approval").length === 0) await sleep(10);
        if (!hasEnded) {
          const response = answerApproval(job.user, run.threadId, run.all("approval")[0].approval, true);
          // A reload that replaces a guard withdraws the approval. The run's answer then reports that.
          if ((await response).status !== 404) await readOkBody(response);
        }
        return run;
      }),
  },
  "cancelled run": {
    weight: 5,
    guarded: true,
    run: ({ user, random }) =>
      runAndVerify(user, [], "cancelled", async (run) => {
        await sleep(random.nextInteger(50));
        await readOkBody(user.post(`/api/threads/${run.threadId}/cancel`));
        return run;
      }),
  },
};
