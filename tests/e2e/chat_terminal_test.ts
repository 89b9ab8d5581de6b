import assert from "node:assert/strict";
import { join } from "node:path";
import { createToolExtension, isAnyProcessAlive, listChildProcesses } from "../support/launcher.ts";
import { FOREVER, startModel } from "../support/model.ts";
import { openTerminal } from "../support/pty.ts";
import { createHome, seedUsers, startServer, waitUntil } from "../support/server.ts";
import { createToolCallReply, TOOLS } from "../support/threads.ts";

const [CTRL_C, CTRL_D] = ["\x03", "\x04"];
const BROKEN_EXTENSION = { "loose/broken.ts": 'throw new Error("no good \\x1b[2J");' };
const WITHOUT_PLUGINS = { BULKHEAD_EXTENSIONS: "false" };
let model, home, sharedChat;

Deno.test.beforeAll(async () => {
  model = startModel({ max_retries: 0 });
  const agents = { terse: { instructions: "Be terse.", max_steps: 1 } };
  home = await createHome({
    config: { model: model.config, agents, plugins: [TOOLS] },
  });
});
Deno.test.afterAll(async () => {
  await sharedChat?.[Symbol.asyncDispose]();
  await home[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

async function enterLine(terminal, line) {
  await terminal.waitForOutput(/> /);
  await terminal.typeKeys(`${line}\r`);
}

/** Starts an interactive chat in a home of its own, with one loose extension, which fails to load. */
async function openChat() {
  const stack = new AsyncDisposableStack();
  const config = { model: model.config, plugins: [TOOLS] };
  const home = stack.use(await createHome({ config, files: BROKEN_EXTENSION }));
  const terminal = stack.use(openTerminal(home, ["chat", "-e", join(home.path, "loose")]));
  return Object.assign(stack, { home, terminal });
}

/** Returns the terminal of a chat that the tests share, in a new thread. A test must leave it at its prompt. */
async function resetSharedChat() {
  const { terminal } = sharedChat ??= await openChat();
  await enterLine(terminal, "/new");
  await terminal.waitForOutput(/New conversation\./);
  return terminal;
}

Deno.test("chat starts by naming the model and the extensions that failed to load", async () => {
  const terminal = await resetSharedChat();
  assert.match(terminal.getScreenText(), /Bulkhead, with mock[^]*broken\S* did not load/);
});

Deno.test("chat streams the answer, and shows tool activity", async () => {
  const terminal = await resetSharedChat();
  const rest = Promise.withResolvers();
  model.script(createToolCallReply("shout", { text: "hi" }), {
    text: ["It said", rest.promise, " HI \ud83d", "\ude00"],
  });
  await enterLine(terminal, "Shout");
  await terminal.waitForOutput(/→ shout \{"text":"hi"\}\n {2}← "HI"\nIt said/);
  rest.resolve();
  await terminal.waitForOutput(/^ HI 😀\n/);
});

Deno.test("chat asks for approval, which typing ahead cannot give", async () => {
  const terminal = await resetSharedChat();
  const typed = Promise.withResolvers();
  const calls = [1, 2].map((amount) => ({ name: "pay", args: { amount } }));
  model.script({ text: ["Paying", typed.promise], calls }, "Settled.");
  await enterLine(terminal, "Pay");
  await terminal.waitForOutput(/Paying/);
  await terminal.typeKeys("y");
  await terminal.waitForOutput(/y/);
  typed.resolve();
  await terminal.waitForOutput(
    /pay needs your approval[^]*"amount": 1[^]*Approve\? \[y\/N\] /,
  );
  await terminal.typeKeys("\r");
  await terminal.waitForOutput(/"amount": 2\n[^]*Approve\? \[y\/N\] /);
  await terminal.typeKeys("y\r");
  await terminal.waitForOutput(/Settled\./);
  assert.deepEqual(model.requests[1].results.slice(-2), [
    "The user denied this tool call.",
    '"paid"',
  ]);
});

Deno.test("chat cancels a run on Ctrl-C, also at a question", async () => {
  const terminal = await resetSharedChat();
  for (
    const [reply, expectedOutput] of [[{ text: ["Long", FOREVER] }, /Long/], [
      createToolCallReply("pay"),
      /Approve\?/,
    ]]
  ) {
    model.script(reply);
    await enterLine(terminal, "Go");
    await terminal.waitForOutput(expectedOutput);
    await terminal.typeKeys(CTRL_C);
    await terminal.waitForOutput(/Cancelled\./);
  }
});

Deno.test("chat escapes control sequences, also when they are split", async () => {
  const terminal = await resetSharedChat();
  const text = ["a\x1b", "]0;title\x07", "\x9b2J", "\x1b[", "2J\rb"];
  model.script({ text, ...createToolCallReply("evil\x1b[2J") }, {
    status: 400,
    error: "\x1b[2J",
  });
  await enterLine(terminal, "Go");
  await terminal.waitForOutput(
    /a\\u001b\]0;title\\u0007\\u009b2J\\u001b\[2Jb[^]*The provider said/,
  );
  await enterLine(terminal, "/extensions");
  await terminal.waitForOutput(/no good/);
  for (const sequence of ["\x1b]", "\x07", "\x9b", "\x1b[2J"]) {
    assert(!terminal.getRawOutput().includes(sequence));
  }
});

Deno.test("/new starts a thread without the earlier messages", async () => {
  const terminal = await resetSharedChat();
  model.script("First.", "Second.");
  await enterLine(terminal, "One");
  await terminal.waitForOutput(/First\./);
  await enterLine(terminal, "/new");
  await enterLine(terminal, "Two");
  await terminal.waitForOutput(/Second\./);
  assert.equal(
    model.requests[1].body.messages.filter(({ role }) => role !== "system")
      .length,
    1,
  );
});

Deno.test("chat sends a multi-line paste as one message", async () => {
  const terminal = await resetSharedChat();
  model.script("Got it.");
  await enterLine(terminal, "\x1b[200~/a/path\rtwo\x1b[201~");
  await terminal.waitForOutput(/Got it\./);
  assert.equal(model.requests[0].body.messages.at(-1).content, "/a/path\ntwo");
});

Deno.test("chat calls a tool on /tool, with its arguments prefilled", async () => {
  const terminal = await resetSharedChat();
  await enterLine(terminal, "/tool");
  await terminal.waitForOutput(/shout\n {2}The shout tool\./);
  await enterLine(terminal, "/tool sho");
  await terminal.waitForOutput(/shout \{"text":"hey"\}/);
  await terminal.typeKeys("\r");
  await terminal.waitForOutput(/\n"HEY"\n/);
  await enterLine(terminal, "/tool shout [");
  await terminal.waitForOutput(/must be a JSON object/);
});

Deno.test("chat refuses a number in /tool that would be rounded", async () => {
  const terminal = await resetSharedChat();
  await enterLine(terminal, '/tool shout {"id": 1234567890123456789}');
  await terminal.waitForOutput(/1234567890123456789 would be rounded/);
});

Deno.test("chat lists extensions, and applies changes on /reload and /restart", async () => {
  await using chat = await openChat();
  const { home, terminal } = chat;
  await enterLine(terminal, "/tool add_middleware");
  await terminal.waitForOutput(/\nnull\n/);
  await enterLine(terminal, "/extensions");
  await terminal.waitForOutput(
    /\(failed\)\n {2}scope: command_line\n {2}source: \S+broken\.ts\n {2}failed to load: .*no good/,
  );
  await terminal.waitForOutput(
    /kit \(running\)\n {2}scope: record\n[^]*tools: echo, shout[^]*needs \/reload/,
  );
  await home.write("loose/broken.ts", createToolExtension("mended"));
  await enterLine(terminal, "/reload");
  await terminal.waitForOutput(/Reloaded\.\n {2}loaded: .*broken/);
  await enterLine(terminal, "/tool mended");
  await terminal.waitForOutput(/\n"mended"\n/);
  await enterLine(terminal, "/restart");
  await terminal.waitForOutput(/Restarted\.\n {2}loaded: .*kit/);
  await enterLine(terminal, "/extensions");
  await terminal.waitForOutput(/No reload is needed/);
});

Deno.test("/extensions shows each process and the kernel's features", async () => {
  const terminal = await resetSharedChat();
  await enterLine(terminal, "/extensions");
  await terminal.waitForOutput(
    /process \d+ \(shared\): \d+ MB, \d+% CPU[^]*Kernel confinement: /,
  );
});

Deno.test("chat rejects an unknown slash command", async () => {
  const terminal = await resetSharedChat();
  await enterLine(terminal, "/nope");
  await terminal.waitForOutput(/There is no command \/nope/);
});

Deno.test("chat writes its log to the file that /help names, not to the screen", async () => {
  await Deno.writeTextFile(join(home.path, "chat.log"), "");
  await using terminal = openTerminal(home, ["chat"]);
  await enterLine(terminal, '/tool shout {"text":"hey"}');
  await terminal.waitForOutput(/\n"HEY"\n/);
  await enterLine(terminal, "/help");
  const [, logFile] = await terminal.waitForOutput(
    /\/restart[^]*The log is in (\S+)\.\n/,
  );
  await enterLine(terminal, "/exit");
  await terminal.exited;
  assert.match(await Deno.readTextFile(logFile), /tool call/);
  assert.doesNotMatch(terminal.getScreenText(), /"level"/);
});

Deno.test("chat exits on the Ctrl-C after the one that clears the line", async () => {
  await using terminal = openTerminal(home, ["chat"], { env: WITHOUT_PLUGINS });
  await terminal.waitForOutput(/> /);
  await terminal.typeKeys(`half a line${CTRL_C}${CTRL_C}`);
  assert.equal((await terminal.exited).code, 0);
});

Deno.test("with no model, chat says how to add one, still calls tools, and exits on Ctrl-D", async () => {
  await using homeWithoutModel = await createHome({ config: {} });
  await using terminal = openTerminal(homeWithoutModel, ["chat"]);
  await terminal.waitForOutput(/with no model[^]*> /);
  await terminal.typeKeys("Hello\r");
  await terminal.waitForOutput(
    /No model is configured\. Add a `model:` section[^]*> /,
  );
  await terminal.typeKeys(
    '/tool write_file {"file_path": "/a.txt", "content": "x"}\r',
  );
  await terminal.waitForOutput(/← [^]*> /);
  await terminal.typeKeys(CTRL_D);
  assert.equal((await terminal.exited).code, 0);
});

Deno.test("-n prints only the answer, and runs beside serve on the same home with no port of its own", async () => {
  await using sharedHome = await createHome({
    config: { model: model.config, plugins: [TOOLS] },
  });
  const tokens = await seedUsers(sharedHome);
  await using server = await startServer(sharedHome, { tokens });
  model.script(
    { text: "Let me see.", ...createToolCallReply("echo") },
    "The answer.\x1b[2J",
  );
  const env = { PORT: new URL(server.url).port };
  const { code, stdout } = await sharedHome.cli(["chat", "-n", "-"], {
    input: "From a pipe",
    env,
  });
  assert.deepEqual([code, stdout], [0, "The answer.\\u001b[2J\n"]);
  assert.equal(model.requests[0].body.messages.at(-1).content, "From a pipe");
  assert.deepEqual(
    (await server.as("alice").get("/api/threads")).body.items,
    [],
  );
});

Deno.test("-n refuses approvals unless it is given --yes", async () => {
  for (
    const [flags, answer] of [[[], /nobody to ask/], [["--yes"], /^"paid"$/]]
  ) {
    model.script(createToolCallReply("pay"), ({ results }) => results[0]);
    assert.match(await home.run(["chat", "-n", "Pay", ...flags]), answer);
  }
});

Deno.test("the exit code of -n tells how the run ended", async () => {
  const cases = [
    [["Hi"], { status: 401 }, 1, "", /model\.api_key/, WITHOUT_PLUGINS],
    [["/tool shout"], "", 1, "", /Invalid plugin tool input/],
    [["Hi"], { text: "Half", finish: "length" }, 3, "Half\n", /output limit/, WITHOUT_PLUGINS],
    [["Hi", "--agent", "terse"], createToolCallReply("echo"), 4, "", /max_steps/],
    [["Hi", "--agent", "tense"], "", 1, "", /config.yaml has: .*terse/, WITHOUT_PLUGINS],
  ];
  for (const [args, reply, code, stdout, reason, env] of cases) {
    model.script(reply);
    const result = await home.cli(["chat", "-n", ...args], { env });
    assert.deepEqual([result.code, result.stdout], [code, stdout]);
    assert.match(result.stderr, reason);
  }
});

Deno.test("a signal cancels -n, and no process outlives the command", async () => {
  for (
    const [signal, code] of [["SIGINT", 130], ["SIGTERM", 143], [
      "SIGKILL",
      137,
    ]]
  ) {
    model.script({ text: [FOREVER] });
    const child = home.spawn(["chat", "-n", "Hi"], {
      stdout: "null",
      stderr: "null",
    });
    await waitUntil(() => model.requests.length === 1);
    const children = listChildProcesses(child.pid);
    const client = children.find(({ command }) => command.includes("terminal/client_main.ts"));
    assert.match(client.command, /--allow-net=unix:[^\s,]+ /);
    child.kill(signal);
    assert.equal((await child.status).code, code);
    await waitUntil(() => !isAnyProcessAlive(children));
  }
});
