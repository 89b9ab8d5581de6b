import assert from "node:assert/strict";
import { startModel } from "../support/model.ts";
import { startBulkhead } from "../support/server.ts";
import { answerApproval, runThread, startRun } from "../support/threads.ts";
import {
  assertToolFails,
  assertToolSucceeds,
  createPreApprovedUser,
  createToolFixtureEntry,
  getKitToolName,
  getShortHash,
  readMarks,
} from "../support/tools.ts";

const KIB = 1024;
const GENERIC = "Plugin tool unavailable or input rejected.";
const DORMANT = `ext_acme_off_dormant_${getShortHash("acme.off:dormant")}`;

let server, model, alice;
const listTools = async () => (await alice.get("/api/tools")).body;

Deno.test.beforeAll(async () => {
  model = startModel();
  server = await startBulkhead({
    config: {
      model: model.config,
      agents: {
        default: { tool_groups: ["extensions", "files"] },
        all: {},
        private: { tool_groups: ["private"] },
        bare: { tool_groups: [] },
      },
      plugins: [
        createToolFixtureEntry("kit", {
          approve: ["listed", getKitToolName("hashed"), "delete", "future_*"],
        }),
        createToolFixtureEntry("rival", {
          permissions: { agent: ["replace_tools"] },
          limits: { timeout_seconds: 2 },
        }),
      ],
    },
  });
  alice = server.as("alice");
});

Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

Deno.test("the tool list gives each tool's name, description, schema and group", async () => {
  const { name, description, input_schema, group } = (await listTools()).find(({ name }) =>
    name === getKitToolName("context")
  );
  assert.deepEqual(
    { name, description, input_schema, group },
    {
      name: getKitToolName("context"),
      description: "The context tool.",
      input_schema: { type: "object" },
      group: "extensions",
    },
  );
  const files = (await listTools()).filter(({ group }) => group === "files").map(({ name }) => name);
  assert.deepEqual(files.sort(), ["delete", "edit_file", "glob", "grep", "ls", "read_file", "write_file"]);
});

Deno.test("long names are truncated, and their hashes keep the tools apart", async () => {
  for (const end of ["one", "two"]) {
    const full = `acme.a-very.long-namespace.one:a_name_of_more_than_25_letters_${end}`;
    const name = `ext_acme_a_very_long_nam_a_name_of_more_than_25_le_${getShortHash(full)}`;
    assert.equal(await assertToolSucceeds(alice, name), `"${end}"`);
  }
});

Deno.test("a tool's result is compact JSON text, and null when it returns nothing", async () => {
  assert.equal(await assertToolSucceeds(alice, "echo", '{ "a": [1, "é"] }'), '{"a":[1,"é"]}');
  assert.equal(await assertToolSucceeds(alice, "echo", ""), "{}");
  assert.equal(await assertToolSucceeds(alice, "mark", { label: "plain" }), "null");
});

Deno.test("arguments that the schema refuses are an invalid input", async () => {
  assert.equal(await assertToolSucceeds(alice, getKitToolName("strict"), { count: 2 }), "2");
  for (
    const [args, detail] of [[{}, "count: is required"], [{ count: "2" }, "count: must be integer"], [{
      count: 2,
      more: 1,
    }, "more: is not an allowed property"]]
  ) {
    assert.equal(
      await assertToolFails(alice, getKitToolName("strict"), args),
      `Invalid plugin tool input. ${detail}`,
    );
  }
});

Deno.test("arguments may be 256 KiB of compact JSON, however the body encodes them", async () => {
  const maxTextLength = 256 * KIB - '{"text":""}'.length;
  assert.equal(
    await assertToolSucceeds(alice, "measure", { text: "x".repeat(maxTextLength) }),
    `${maxTextLength}`,
  );
  assert.equal(
    await assertToolFails(alice, "measure", { text: "x".repeat(maxTextLength + 1) }),
    "Invalid plugin tool input. The arguments exceed 256 KiB.",
  );
  assert.equal(
    await assertToolFails(alice, "measure", { text: "é".repeat((maxTextLength + 1) / 2) }),
    "Invalid plugin tool input. The arguments exceed 256 KiB.",
  );
  assert.equal(
    await assertToolSucceeds(alice, "measure", `{ "text": "${"\\u00e9".repeat(100_000)}" }`),
    "100000",
  );
});

Deno.test("a result may be 64 KiB", async () => {
  const times = 64 * KIB - 2;
  assert.equal((await assertToolSucceeds(alice, "repeat", { text: "x", times })).length, 64 * KIB);
  for (const args of [{ text: "x", times: times + 1 }, { text: "é", times: times / 2 + 1 }]) {
    assert.equal(await assertToolFails(alice, "repeat", args), "Plugin result exceeds 64 KiB.");
  }
});

Deno.test("a failure is generic unless it is a PublicError, and the log has its plugin, tool and type", async () => {
  for (const how of ["throw", "invalid"]) {
    assert.equal(await assertToolFails(alice, "fail", { how }), GENERIC);
  }
  assert.equal(await assertToolFails(alice, "fail", { how: "public" }), "Connect GitHub first");
  const entry = await server.waitForLog(/RangeError/);
  assert.equal(entry.plugin, "kit");
  assert.match(JSON.stringify(entry), /\bfail\b/);
});

Deno.test("a tool that exceeds its timeout fails, but time spent waiting for approval is not counted", async () => {
  const run = await startRun(alice, { tool: { name: "signed", args: {} } });
  const { approval } = await run.next("approval");
  assert.equal(await assertToolFails(alice, "hang"), GENERIC);
  await answerApproval(alice, run.threadId, approval, true);
  assert.equal((await run.finished).messages.find(({ type }) => type === "tool").content, '"ran"');
});

Deno.test("a tool's context has settings, the thread if any, and a principal with only the user's id", async () => {
  const admin = server.as("admin");
  const userId = (await admin.get("/api/auth/me")).body.user_id;
  const expected = {
    principal: { userId, isAdmin: false, isInternal: false, roles: [] },
    settings: { enabled: true, size: 3 },
    threadId: null,
  };
  assert.deepEqual(JSON.parse(await assertToolSucceeds(admin, getKitToolName("context"))), expected);
  model.script({ calls: [{ name: getKitToolName("context") }] }, (request) => request.results[0]);
  const { answer, threadId } = await runThread(admin, "Who am I?");
  assert.deepEqual(JSON.parse(answer), { ...expected, threadId });
});

Deno.test("a disabled plugin's tool is not offered, and says so when it is called", async () => {
  assert.ok(!(await listTools()).some(({ name }) => name === DORMANT));
  assert.equal(
    await assertToolFails(alice, DORMANT, { label: "dormant" }),
    "Plugin disabled by administrator.",
  );
  assert.ok(!(await readMarks(server)).includes("dormant"));
});

Deno.test("an agent has only the tools of its groups", async () => {
  async function getOfferedTools(agent) {
    model.script({ calls: [{ name: getKitToolName("hidden"), args: { label: `as ${agent}` } }] }, "Done.");
    await runThread(alice, { message: "Hi", agent });
    return model.requests[0].tools;
  }
  assert.deepEqual(await getOfferedTools("bare"), []);
  assert.deepEqual(await getOfferedTools("private"), [getKitToolName("hidden")]);
  assert.equal((await getOfferedTools("all")).length, (await getOfferedTools("default")).length + 1);
  assert.deepEqual((await readMarks(server)).filter((label) => label.startsWith("as ")), [
    "as private",
    "as all",
  ]);
  assert.equal((await alice.tool(getKitToolName("hidden"))).status, 404);
});

Deno.test("a request that names no tool, or has a bad body, gets an HTTP error status", async () => {
  for (const name of ["nothing", "constructor", "__proto__"]) {
    assert.equal((await alice.tool(name)).status, 404);
  }
  for (const body of ["[1]", '"foo"', "{"]) assert.equal((await alice.tool("echo", body)).status, 422);
  assert.equal((await alice.tool("echo", "{}".padEnd(1024 * KIB))).status, 200);
  assert.equal((await alice.tool("echo", "{}".padEnd(1024 * KIB + 1))).status, 413);
  assert.equal((await server.as("nobody").tool("echo")).status, 401);
  assert.equal((await server.as("nobody").get("/api/tools")).status, 401);
});

Deno.test("a tool registered during a run is in the next model request", async () => {
  model.script(
    { calls: [{ name: "learn", args: { name: "fresh" } }] },
    { calls: [{ name: "fresh" }] },
    "Done.",
  );
  await runThread(alice, "Learn.");
  assert.deepEqual(model.requests.map(({ tools }) => tools.includes("fresh")), [false, true, true]);
  assert.equal(model.requests[2].results[1], '"learnt"');
});

Deno.test("a plugin replaces a built-in, but loses a name to an earlier plugin with one warning", async () => {
  assert.equal(await assertToolSucceeds(alice, "grep"), '"replaced"');
  await assertToolSucceeds(alice, "learn", { name: "rebuilt" });
  assert.equal(await assertToolSucceeds(alice, "rebuilt"), '"learnt"');
  assert.equal(await assertToolSucceeds(alice, "echo"), "{}");
  await server.waitForLog(/"tool":"rebuilt"/);
  const warnings = server.readLogs().filter(({ level, message }) =>
    level === "warn" && /"echo"/.test(message)
  );
  assert.deepEqual(warnings.map(({ plugin }) => plugin), ["rival"]);
});

Deno.test("a tool that needs approval is refused outside a thread, unless the token is pre-approved", async () => {
  const trusted = await createPreApprovedUser(server);
  for (const name of ["risky", getKitToolName("listed"), getKitToolName("hashed")]) {
    assert.match(
      await assertToolFails(alice, name, { label: "unapproved" }),
      /needs a person's approval.*--pre-approved/,
    );
    await assertToolSucceeds(trusted, name, { label: name });
    assert.ok((await readMarks(server)).includes(name));
  }
  assert.ok(!(await readMarks(server)).includes("unapproved"));
  assert.match(await assertToolFails(alice, "delete", { file_path: "/a" }), /needs a person's approval/);
  await server.waitForLog(/approve.*future_.*matches no tool yet/);
});

Deno.test("each call, approval and denial has one log entry, with no payload", async () => {
  const bob = server.as("bob");
  const userId = (await bob.get("/api/auth/me")).body.user_id;
  for (const approved of [true, false]) {
    const run = await startRun(bob, { tool: { name: "risky", args: { label: `payload ${approved}` } } });
    await answerApproval(bob, run.threadId, (await run.next("approval")).approval, approved);
    await run.finished;
  }
  await assertToolFails(bob, "risky");
  await assertToolSucceeds(bob, "echo", { text: "payload" });
  await server.waitForLog(new RegExp(`${userId}.*"echo"`));
  const logEntries = server.readLogs().filter(({ user_id, tool }) => user_id === userId && tool);
  assert.deepEqual(
    logEntries.map(({ message, tool, plugin, via, outcome }) => [message, tool, plugin, via, outcome]),
    [
      ["tool approved", "risky", "kit", "agent", "approved"],
      ["tool call", "risky", "kit", "agent", "ok"],
      ["tool denied", "risky", "kit", "agent", "denied"],
      ["tool call", "risky", "kit", "agent", "denied"],
      ["tool denied", "risky", "kit", "http", "nobody_to_ask"],
      ["tool call", "risky", "kit", "http", "denied"],
      ["tool call", "echo", "kit", "http", "ok"],
    ],
  );
  assert.ok(logEntries.every(({ request_id, duration_ms }) => request_id && duration_ms >= 0));
  assert.doesNotMatch(server.stderr.join("\n"), /payload/);
  assert.deepEqual((await readMarks(server)).filter((label) => label.startsWith("payload")), [
    "payload true",
  ]);
});

Deno.test("a result that JSON would corrupt is an error that names the type, for the caller and in the log", async () => {
  assert.match(
    await assertToolFails(alice, "fail", { how: "bigint" }),
    /^Plugin tool unavailable or input rejected\. result is a value of type BigInt/,
  );
  assert.equal((await server.waitForLog(/type BigInt/)).plugin, "kit");
});
