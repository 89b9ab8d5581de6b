/** `bulkhead mcp`, with a registry and a remote server on loopback. The tests share one home. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { parse } from "yaml";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createPackageLockFiles, SERVER_PACKAGES } from "../support/mcp_servers.ts";
import { startRegistry } from "../support/npm_registry.ts";
import { assertRefused, readConfigText, writeFiles } from "../support/packages.ts";
import { openTerminal } from "../support/pty.ts";
import { startRemoteServer } from "../support/remote_mcp.ts";
import { createHome, getFixturePath, ROOT, startBulkhead } from "../support/server.ts";
import { assertToolSucceeds } from "../support/tools.ts";

const { denoDir } = JSON.parse(execFileSync(Deno.execPath(), ["info", "--json"], { encoding: "utf8" }));
const FIXTURES = getFixturePath("mcp_servers");
/** Packages are cached by name in a directory that all test runs share. */
const SCOPE = `@acme-${crypto.randomUUID()}`;
const KIT = `${SCOPE}/kit`;
const READER = `${SCOPE}/reader`;
const INITIAL_CONFIG = "# The team's config.\nplugins:   []   # none yet\n";
const SECRET = "sk-9fQ2xLw7Zr4Tn8Vb";
let server, home, registry, remote, userDirectory;

const readServers = async () => parse(await readConfigText(home)).mcp_servers;
const runMcp = (...args) => home.run(["mcp", ...args]);

const listEvents = async (type) =>
  (await server.as("admin").get(`/api/admin/events?type=${type}`)).body.items;

async function writeClientFile(mcpServers) {
  await writeFiles(home.cwd, { "mcp.json": { mcpServers } });
  return "mcp.json";
}

Deno.test.beforeAll(async () => {
  registry = startRegistry();
  remote = startRemoteServer();
  const files = Object.fromEntries(
    ["kit.js", "serve.js"].map((name) => [name, Deno.readTextFileSync(join(FIXTURES, name))]),
  );
  for (const version of ["1.0.0", "1.1.0"]) {
    await registry.publish({
      "package.json": { name: KIT, version, type: "module", bin: "kit.js" },
      ...files,
    });
  }
  await registry.publish({
    "package.json": { name: READER, version: "1.0.0", type: "module", bin: "main.js" },
    "main.js":
      `import { readFileSync } from "node:fs"; readFileSync(process.argv[2]); await import("./kit.js");`,
    ...files,
  });
  userDirectory = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-user-" }));
  await writeFiles(userDirectory, { ".npmrc": `${SCOPE}:registry=${registry.url}\n`, "docs/a.txt": "text" });
  server = await startBulkhead({ config: INITIAL_CONFIG, env: { HOME: userDirectory, DENO_DIR: denoDir } });
  home = server.home;
});

Deno.test.beforeEach(() => home.configure(INITIAL_CONFIG));

Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await registry[Symbol.asyncDispose]();
  remote[Symbol.dispose]();
  await Deno.remove(userDirectory, { recursive: true });
});

Deno.test("add pins a package, shows its tools, records an event, and the server serves with its grant", async () => {
  const output = await runMcp("add", "kit", `npm:${KIT}`, "--read", "~/docs");
  assert.match(output, /Tools: kit__echo, /);
  assert.ok((await readConfigText(home)).startsWith(INITIAL_CONFIG));
  const directory = join(userDirectory, "docs");
  assert.deepEqual(await readServers(), {
    kit: { package: `npm:${KIT}@1.1.0`, permissions: { read: [directory] } },
  });
  assert.match(
    await runMcp("list"),
    /^kit +package +enabled +\d+ +npm:\S+@1\.1\.0\n\nkit\n {2}Tools: kit__echo/m,
  );
  assert.partialDeepStrictEqual(await listEvents("plugin.install"), [{
    plugin: "kit",
    detail: `npm:${KIT}@1.1.0`,
  }]);
  await home.run(["reload"]);
  assert.equal(
    await assertToolSucceeds(server.as("alice"), "kit__read", { path: join(directory, "a.txt") }),
    "text",
  );
});

Deno.test("add changes nothing if the server does not start, and shows each possible cause", async () => {
  const [path, absentPath] = ["docs/a.txt", "absent"].map((name) => join(userDirectory, name));
  const args = ["mcp", "add", "reader", `npm:${READER}@1.0.0`, path, "--read", absentPath];
  const { stdout } = await assertRefused(home, args, /Nothing was changed/);
  assert.ok(stdout.includes(`To grant it: permissions: { read: ["${path}"] }`), stdout);
  assert.ok(stdout.includes(`The granted path ${absentPath} does not exist.`), stdout);
});

Deno.test("on a terminal, add writes a missing grant once the operator confirms it", async () => {
  const path = join(userDirectory, "docs/a.txt");
  await using terminal = openTerminal(home, ["mcp", "add", "reader", `npm:${READER}@1.0.0`, path]);
  await terminal.waitForOutput(/Grant this, and try again\?/);
  await terminal.typeKeys("y\n");
  await terminal.waitForOutput(/Added reader/);
  assert.equal((await terminal.exited).code, 0);
  assert.deepEqual((await readServers()).reader.permissions, { read: [path] });
});

Deno.test("add takes a program", { ignore: SKIP_WITHOUT_LANDLOCK }, async () => {
  const words = [Deno.execPath(), "run", "--allow-all", "--no-config", "--no-lock", join(FIXTURES, "kit.js")];
  assert.match(await runMcp("add", "program", "--read", FIXTURES, "--", ...words), /Tools: program__echo/);
  assert.equal((await readServers()).program.command, Deno.execPath());
});

Deno.test("add takes a URL", async () => {
  assert.match(await runMcp("add", "remote", `${remote.origin}/mcp`), /Tools: remote__echo/);
  assert.deepEqual(await readServers(), { remote: { url: `${remote.origin}/mcp` } });
});

Deno.test("add defines a connection with --origin, and the same command works after remove", async () => {
  const args = [
    "add",
    "keyed",
    `npm:${KIT}@1.0.0`,
    "--connection",
    "API_TOKEN=api",
    "--origin",
    remote.origin,
  ];
  await runMcp(...args);
  const text = await readConfigText(home);
  assert.deepEqual(parse(text).connections, { api: { origins: [remote.origin] } });
  assert.deepEqual((await readServers()).keyed.env, { API_TOKEN: { connection: "api" } });
  await runMcp("remove", "keyed");
  await runMcp(...args);
  assert.deepEqual(parse(await readConfigText(home)), parse(text));
});

Deno.test(
  "add names the target of a linked program that fails",
  { ignore: SKIP_WITHOUT_LANDLOCK },
  async () => {
    const link = join(userDirectory, "linked_program");
    await Deno.symlink("/bin/false", link);
    const { stdout } = await assertRefused(home, ["mcp", "add", "linked", link], /Nothing was changed/);
    assert.ok(stdout.includes(`${link} is a link to ${await Deno.realPath(link)},`), stdout);
  },
);

Deno.test("add changes nothing if a remote server is down", async () => {
  const stopped = startRemoteServer();
  stopped[Symbol.dispose]();
  const args = ["mcp", "add", "remote", `${stopped.origin}/mcp`];
  assert.match((await assertRefused(home, args, /Nothing was changed/)).stdout, /remote failed its trial/);
});

Deno.test("add refuses a secret as text, without printing it", async () => {
  const args = ["mcp", "add", "kit", `npm:${KIT}`, "--env", `API_KEY=${SECRET}`];
  const { stdout, stderr } = await assertRefused(home, args, /API_KEY is a secret/);
  assert.ok(!(stdout + stderr).includes(SECRET));
});

Deno.test("import contacts no server and changes nothing without consent", async () => {
  const file = await writeClientFile({ remote: { url: `${remote.origin}/mcp` } });
  const { requestCount } = remote;
  await assertRefused(home, ["mcp", "import", file], /pass --yes/);
  assert.equal(remote.requestCount, requestCount);
});

Deno.test("import adds what it can, and no secret reaches the config or the output", async () => {
  const file = await writeClientFile({
    container: { command: "docker", args: ["run", "-e", `TOKEN=${SECRET}`, "image"] },
    absent: { command: "npx", args: ["-y", `${SCOPE}/absent`] },
    tools: {
      command: "cmd",
      args: ["/c", "npx", "-y", `${KIT}@latest`, "/srv/${a}"],
      env: { GITHUB_TOKEN: SECRET },
    },
    database: { command: "npx", args: [KIT, `postgres://app:${SECRET}@db.example/app`], disabled: true },
    denied: { command: "npx", args: [`${READER}@1.0.0`, "${userHome}/docs/a.txt"] },
    keyed: { type: "http", url: `${remote.origin}/keyed`, headers: { Authorization: `Bearer ${SECRET}` } },
  });
  const { code, stdout, stderr } = await home.cli(["mcp", "import", file, "--yes"]);
  assert.equal(code, 0, stderr);
  assert.ok(![stdout, stderr, await readConfigText(home)].join().includes(SECRET));
  assert.match(stdout, /Skipped container: docker starts a container[^]*Skipped absent: /);
  assert.match(stdout, /Start Bulkhead with MCP_DATABASE_ARGUMENT_1 set/);
  assert.deepEqual(await readServers(), {
    tools: {
      package: `npm:${KIT}@1.1.0`,
      args: ["/srv/$${a}"],
      env: { GITHUB_TOKEN: { connection: "tools" } },
    },
    database: { package: `npm:${KIT}@1.1.0`, args: ["${MCP_DATABASE_ARGUMENT_1}"], enabled: false },
    denied: { package: `npm:${READER}@1.0.0`, args: [join(userDirectory, "docs/a.txt")], enabled: false },
    keyed: { url: `${remote.origin}/\${MCP_KEYED_PATH}`, connection: "keyed", enabled: false },
  });
  assert.match(await runMcp("list"), /^denied\n {2}Denied: read \S+a\.txt\. To grant it: /m);
  await home.run(["reload"]);
});

Deno.test("enable needs the server's variables, and then turns it on", async () => {
  await home.configure({ mcp_servers: { remote: { url: "${ADDRESS}", enabled: false } } });
  await assertRefused(home, ["mcp", "enable", "remote"], /Set ADDRESS first/);
  await home.run(["mcp", "enable", "remote"], { env: { ADDRESS: `${remote.origin}/mcp` } });
  assert.equal((await readServers()).remote.enabled, true);
});

Deno.test("audit omits the path of a url that comes from a variable", async () => {
  await home.configure({ mcp_servers: { remote: { url: "${ADDRESS}" } } });
  const output = await home.run(["audit", "--json"], { env: { ADDRESS: `${remote.origin}/${SECRET}` } });
  assert.ok(output.includes(remote.origin) && !output.includes(SECRET), output);
});

Deno.test("remove deletes only its entry, and records an event", async () => {
  const otherLines = "mcp_servers:\n  # Stays.\n  other:  { url: $UNSET }\n";
  await home.configure(`${otherLines}  old:\n    package: npm:old@1.0.0\n`);
  await runMcp("remove", "old");
  assert.equal(await readConfigText(home), otherLines);
  assert.partialDeepStrictEqual(await listEvents("plugin.remove"), [{ plugin: "old" }]);
});

Deno.test("the README's commands add a published server, and audit shows what it can read", async () => {
  await using readmeHome = await createHome({ files: createPackageLockFiles() });
  const readme = Deno.readTextFileSync(join(ROOT, "README.md"));
  const [, commands, expectedOutput] = readme.match(
    /```sh\n(deno task bulkhead mcp add.*?)```\s+```\n(.*?)```/s,
  );
  await writeFiles(readmeHome.cwd, { "docs/a.md": "" });
  let output;
  for (const line of commands.trim().split("\n")) {
    // The locked version, in place of the latest.
    const words = line.replace(
      /npm:\S+/,
      (name) => SERVER_PACKAGES.filesystem.startsWith(`${name}@`) && SERVER_PACKAGES.filesystem,
    );
    output = await readmeHome.run(words.split(" ").slice(3));
  }
  for (const line of expectedOutput.replaceAll("/home/maria/bulkhead", readmeHome.cwd).trim().split("\n")) {
    assert.ok(output.includes(line.trim()), `${line} is not in ${output}`);
  }
  // The lock file's keys have a suffix for each peer dependency.
  assert.match(output, /dependencies +(@?[\w./-]+@[\d.]+, ){3}/);
});
