/** The confinement of a `command` server and its child processes, with a server on Python's official SDK. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createCommandEntry, shouldSkipPython } from "../support/mcp_servers.ts";
import { inspectProcess } from "../support/processes.ts";
import { startBulkhead, waitUntil } from "../support/server.ts";
import { assertToolFails, assertToolSucceeds } from "../support/tools.ts";

const ignore = SKIP_WITHOUT_LANDLOCK || shouldSkipPython();
const test = (name, fn) => Deno.test({ name, fn, ignore });
let server, alice, directory;

Deno.test.beforeAll(async () => {
  if (ignore) return;
  directory = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-command-" }));
  for (const name of ["granted", "output"]) await Deno.mkdir(join(directory, name));
  await Deno.writeTextFile(join(directory, "granted/public.txt"), "public");
  await Deno.writeTextFile(join(directory, "private.txt"), "private");
  await Deno.symlink("../private.txt", join(directory, "granted/link.txt"));
  const mcp_servers = {
    stats: createCommandEntry("stats.py", {
      permissions: { read: [join(directory, "granted")], write: [join(directory, "output")] },
      limits: { storage_mb: 16 },
    }),
    kit: createCommandEntry("kit.js", { permissions: { execute: ["/bin/sleep", "/bin/sh"] } }),
  };
  server = await startBulkhead({ config: { mcp_servers } });
  alice = server.as("alice");
});
Deno.test.afterAll(async () => {
  await server?.[Symbol.asyncDispose]();
  if (directory) await Deno.remove(directory, { recursive: true });
});

const runPython = (source) => assertToolSucceeds(alice, "stats__run_python", { source });
const getStatus = async (name) =>
  (await server.as("admin").get("/api/extensions")).body.find((status) => status.name === name);
const spawnSleep = async (user) =>
  Number(
    await assertToolSucceeds(user, "kit__spawn", { command: "/bin/sleep", args: ["60"], detached: true }),
  );

test("a Python server answers, with structuredContent", async () => {
  const { body } = await alice.tool("stats__compute_mean", { values: [1, 2, 6] });
  assert.deepEqual(body, { content: "3.0", structured_content: { result: 3 }, is_error: false });
});

test("it reads only its grants, and not through a link", async () => {
  const readText = (name) => [alice, "stats__read_text", { path: join(directory, name) }];
  assert.equal(await assertToolSucceeds(...readText("granted/public.txt")), "public");
  assert.match(await assertToolFails(...readText("granted/link.txt")), /Permission denied/);
});

test("a denial is listed with the config line that grants it", async () => {
  const path = join(directory, "private.txt");
  await assertToolFails(alice, "stats__read_text", { path });
  assert.deepEqual((await getStatus("stats")).mcp_server.denials.at(-1), {
    kind: "read",
    subject: path,
    grant: `permissions: { read: ["${path}"] }`,
  });
});

test("it can connect to no TCP port and no Unix socket", async () => {
  const path = join(directory, "granted/test.sock");
  using _unixListener = Deno.listen({ transport: "unix", path });
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  for (const args of [{ path }, { port: listener.addr.port }]) {
    assert.match(await assertToolFails(alice, "stats__connect_socket", args), /Permission denied/);
  }
});

test("a child process has the same file rules", async () => {
  assert.equal(await runPython(`print(open("${directory}/granted/public.txt").read())`), "public\n");
  assert.match(await runPython(`open("${directory}/private.txt")`), /PermissionError/);
  assert.match(await runPython(`open("${directory}/granted/new.txt", "w")`), /PermissionError/);
});

test("it cannot set the timestamps of a file outside its write grant", async () => {
  const paths = ["private.txt", "granted/public.txt"].map((name) => join(directory, name));
  const getModifiedTimes = () => paths.map((path) => Deno.statSync(path).mtime);
  const expectedTimes = getModifiedTimes();
  const source = `import os; os.utime("${paths[0]}", (0, 0)); os.utime(os.open("${paths[1]}", 0), (0, 0))`;
  assert.equal(await runPython(source), "");
  assert.deepEqual(getModifiedTimes(), expectedTimes);
});

test("a copy that preserves metadata succeeds", async () => {
  const path = join(directory, "output/copy.txt");
  assert.equal(
    await runPython(`import shutil; shutil.copy2("${directory}/granted/public.txt", "${path}")`),
    "",
  );
  assert.equal(await Deno.readTextFile(path), "public");
});

test("a program outside permissions.execute cannot be run", async () => {
  assert.match(await runPython(`import os; os.execv("/bin/ls", ["ls"])`), /PermissionError/);
});

test("a child's memory counts toward the server's limit", async () => {
  const source = "import time; data = b'x' * 300_000_000; time.sleep(20)";
  await assertToolFails(alice, "stats__run_python", { source });
  assert.equal(await waitUntil(async () => (await getStatus("stats")).last_exit_kind), "memory");
});

test("a child process cannot make itself non-dumpable, which would hide its file descriptors", async () => {
  const source = "import ctypes; libc = ctypes.CDLL(None); print(libc.prctl(4, 0, 0, 0, 0), libc.prctl(3))";
  assert.equal(await runPython(source), "0 1\n");
});

test("a deleted file that a child process holds open counts toward storage_mb", async () => {
  const source = `import os, time
file = open("${directory}/output/large", "wb")
os.unlink(file.name)
file.truncate(32 << 20)
time.sleep(60)`;
  await assertToolFails(alice, "stats__run_python", { source });
  await server.waitForLog(/limits.storage_mb/);
});

test("a server with too many processes is stopped, with all of them", async () => {
  const pid = await spawnSleep(alice);
  await alice.tool("kit__spawn", { command: "/bin/sh", args: ["-c", "/bin/sleep 60 & ".repeat(70)] });
  assert.equal(
    await waitUntil(async () => (await getStatus("kit")).last_exit),
    "it had more than 64 processes",
  );
  await waitUntil(() => !inspectProcess(pid));
});

test("a detached child ends when the launcher is killed", async () => {
  const pid = await spawnSleep(alice);
  assert(inspectProcess(pid));
  await server.stop("SIGKILL");
  await waitUntil(() => !inspectProcess(pid));
});

test("a command is refused without kernel confinement", async () => {
  const config = { sandbox: { kernel: "off" }, mcp_servers: { kit: createCommandEntry("kit.js") } };
  await using unconfined = await startBulkhead({ config });
  await unconfined.waitForLog(/failed to load.*needs Landlock and seccomp, but sandbox.kernel is off/);
});
