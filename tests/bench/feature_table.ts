/**
 * What `features` times. `prepare` gives a deployment `size` of something, and each operation gets what it returns.
 * An operation checks its result. If only part of it counts, it returns that part's milliseconds.
 */
import assert from "node:assert/strict";
import { join } from "node:path";
import { createThreadVolume } from "../../src/gateway/files/thread_volume.ts";
import { createToken } from "../../src/storage/accounts/credentials.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { createPackageFiles, writeFiles } from "../support/packages.ts";
import { createHome, PASSWORD } from "../support/server.ts";
import { createThread } from "../support/threads.ts";
import { assertToolSucceeds, connectMcp, REVISIONS } from "../support/tools.ts";
import { completeRun } from "./agent.ts";
import { addRecords, addThreads, generateText, splitIntoBatches } from "./data.ts";
import { measureMs } from "./measure.ts";
import { AGENT, createNumberedNames } from "./deployment.ts";

const assertIncludes = (text, expected) =>
  assert.ok(text.includes(expected), `No "${expected}" in: ${text.slice(0, 300)}`);
const createFetchCheck = (path, expected) => async (deployment) =>
  assertIncludes(await (await deployment.as("alice").fetch(path)).text(), expected);
const createCommandCheck = (command, expected) => async ({ home }) =>
  assertIncludes(await home.run(command.split(" ")), expected);
const connectAliceMcp = async (deployment, cleanup) =>
  cleanup.use(await connectMcp(deployment, deployment.as("alice"), REVISIONS.at(-1)));

/** Gives alice the same files in a store mount and in a thread. Returns a way to call a tool by each interface. */
async function prepareFiles(deployment, cleanup, files) {
  const [alice, mcp] = [deployment.as("alice"), await connectAliceMcp(deployment, cleanup)];
  const threadId = await createThread(alice);
  const directory = `/${crypto.randomUUID()}`;
  for (const batch of splitIntoBatches(files, 64)) {
    await Promise.all(batch.flatMap(([path, content]) => [
      createThreadVolume(deployment.db, threadId).write(`${directory}/${path}`, content),
      assertToolSucceeds(alice, "write_file", { file_path: `/memories${directory}/${path}`, content }),
    ]));
  }
  return {
    "mount, HTTP": (name, buildArgs) => assertToolSucceeds(alice, name, buildArgs(`/memories${directory}`)),
    "mount, MCP": async (name, buildArgs) =>
      (await mcp.callTool({ name, arguments: buildArgs(`/memories${directory}`) })).content[0].text,
    "thread, run": async (name, buildArgs) =>
      (await completeRun(alice, { tool: { name, args: buildArgs(directory) } }, threadId)).answer,
  };
}

/** `tools` maps a tool's name to its arguments for a directory, and a part of its result. */
function createInterfaceOperations(tools) {
  return Object.fromEntries(
    Object.entries(tools).flatMap(([tool, [buildArgs, expected]]) =>
      ["mount, HTTP", "mount, MCP", "thread, run"].map((
        interfaceName,
      ) => [
        `${tool} (${interfaceName})`,
        async (call) => assertIncludes(await call[interfaceName](tool, buildArgs), expected),
      ])
    ),
  );
}

async function createBackup({ home }) {
  const file = join(home.root, crypto.randomUUID());
  await home.run(["backup", file]);
  return file;
}

export const FEATURES = [{
  unit: "KB in a file",
  size: 20,
  prepare: (deployment, size, cleanup) =>
    prepareFiles(deployment, cleanup, [["a.md", `${generateText(size * 1000)}needle\n`]]),
  operations: createInterfaceOperations({
    read_file: [(directory) => ({ file_path: `${directory}/a.md` }), "Lorem"],
    edit_file: [
      (directory) => ({ file_path: `${directory}/a.md`, old_string: "needle", new_string: "needle" }),
      "Replaced 1",
    ],
  }),
}, {
  unit: "files of 2 KB",
  size: 90,
  prepare: (deployment, size, cleanup) =>
    prepareFiles(
      deployment,
      cleanup,
      createNumberedNames("", size).map((n) => [`${n >> 3}/${n}.md`, `${generateText(2000)}note ${n}.\n`]),
    ),
  operations: createInterfaceOperations({
    ls: [(path) => ({ path }), "/9/"],
    glob: [(path) => ({ path, pattern: "**/77.md" }), "/9/77.md"],
    grep: [(path) => ({ path, pattern: "note 77." }), "/9/77.md"],
    write_file: [(directory) => ({ file_path: `${directory}/new.md`, content: generateText(2000) }), "Wrote"],
  }),
}, {
  unit: "messages",
  size: 100,
  async prepare(deployment, size) {
    const createThreadPath = async () =>
      `/api/threads/${(await completeRun(deployment.as("alice"), `history ${size}`)).threadId}`;
    return { deployment, createThreadPath, path: await createThreadPath() };
  },
  operations: {
    "get a thread (HTTP)": ({ deployment, path }) => createFetchCheck(path, "Done")(deployment),
    "join a thread (HTTP)": ({ deployment, path }) => createFetchCheck(`${path}/events`, "Done")(deployment),
    async "delete a thread (HTTP)"({ deployment, createThreadPath }) {
      const path = await createThreadPath();
      return await measureMs(async () =>
        assert.equal((await deployment.as("alice").call("DELETE", path)).status, 200)
      );
    },
  },
}, {
  unit: "threads",
  size: 200,
  prepare: (deployment, size) => addThreads(deployment, "alice", size).then(() => deployment),
  operations: { "list threads (HTTP)": createFetchCheck("/api/threads", "thread_id") },
}, {
  unit: "records",
  size: 5000,
  async prepare(deployment, size) {
    await addRecords(deployment, "alice", size);
    return { ...deployment, file: await createBackup(deployment) };
  },
  operations: {
    "backup (CLI)": createBackup,
    async "restore (CLI)"({ cluster, file }) {
      await using home = await createHome({
        config: { storage: cluster && { url: await cluster.createDatabase() } },
      });
      return await measureMs(() => home.run(["restore", file]));
    },
  },
}, {
  unit: "users with a token",
  size: 200,
  async prepare(deployment, size) {
    await Promise.all(
      createNumberedNames("user", size).map(async (id) => {
        await createUser(deployment.db, { id, username: id, isAdmin: false });
        await createToken(deployment.db, id, { name: id, expiresInDays: null, preApproved: false });
      }),
    );
    return deployment;
  },
  operations: {
    "users list (CLI)": createCommandCheck("users list", "user77"),
    "users add (CLI)": ({ home }) =>
      home.run(["users", "add", `new${Date.now()}`, "--password-stdin"], { input: PASSWORD }),
    "tokens list (CLI)": createCommandCheck("tokens list", "user77"),
    "tokens create (CLI)": ({ home }) => home.run(["tokens", "create", "alice"]),
    "tokens list (HTTP)": createFetchCheck("/api/auth/tokens", "bench"),
  },
}, {
  unit: "tools",
  size: 12,
  anyDatabase: true,
  async prepare(deployment, tools, cleanup) {
    await deployment.reload([{ ...AGENT, config: { tools } }]);
    return { ...deployment, mcp: await connectAliceMcp(deployment, cleanup) };
  },
  operations: {
    "list tools (HTTP)": createFetchCheck("/api/tools", "echo11"),
    "list tools (MCP)": async ({ mcp }) => assertIncludes(JSON.stringify(await mcp.listTools()), "echo11"),
  },
}, {
  unit: "files in a package",
  size: 30,
  anyDatabase: true,
  async prepare(_site, size, cleanup) {
    const home = cleanup.use(await createHome({ config: {} }));
    const modules = Object.fromEntries(
      createNumberedNames("lib/", size).map((name) => [`${name}.md`, generateText(10_000)]),
    );
    return {
      home,
      directory: await writeFiles(join(home.root, "kit"), { ...createPackageFiles("kit"), ...modules }),
    };
  },
  operations: {
    "plugins install (CLI)": ({ home, directory }) =>
      measureMs(() => home.run(["plugins", "install", directory, "--yes"]))
        .finally(() => home.run(["plugins", "remove", "kit", "--purge"])),
    "check (CLI)": ({ home, directory }) => home.run(["check", directory]),
  },
}, {
  unit: "plugins",
  size: 2,
  anyDatabase: true,
  async prepare(deployment, size) {
    const names = createNumberedNames("extra", size);
    for (const name of names) await writeFiles(join(deployment.home.path, name), createPackageFiles(name));
    const reload = (version) =>
      deployment.reload(names.map((name) => ({ use: `./${name}`, config: { version } })));
    await reload(0);
    return { ...deployment, reload };
  },
  operations: {
    "list plugins (HTTP)": createFetchCheck("/api/plugins", "extra1"),
    "audit (CLI)": createCommandCheck("audit", "extra1"),
    "reload, none changed (CLI)": createCommandCheck("reload", "Unchanged: bookmarks, extra0"),
    "reload, all changed (CLI)": async ({ reload }) =>
      assertIncludes(await reload(Date.now()), "Loaded: extra0"),
    "chat -n (CLI)": createCommandCheck("chat -n Hello", "Done"),
  },
}];
