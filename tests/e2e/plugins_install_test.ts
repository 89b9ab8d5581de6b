import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import {
  assertRefused,
  cacheHome,
  commitAll,
  createPackageFiles,
  listSnapshots,
  readConfigEntry,
  readConfigText,
  readHomeState,
  runGit,
  writeFiles,
  writePackage,
} from "../support/packages.ts";
import { openTerminal } from "../support/pty.ts";
import { createHome, seedUsers, startServer } from "../support/server.ts";

Deno.test("an install lists the requested permissions on the terminal, and proceeds only after a yes", async () => {
  await using home = await createHome({ config: {} });
  const permissions = { net: ["api.example.com:443"], env: ["API_KEY"], data: true, agent: ["middleware"] };
  const directory = await writePackage(home, "asker", {
    permissions,
    version: "1\x1b[2J\nIt asks for no permissions.",
  });
  await assertRefused(home, ["plugins", "install", directory], /no terminal to ask on: pass --yes/, {
    input: "y\n",
  });

  const before = await readHomeState(home);
  for (const [keys, code] of [["\r", 1], ["\x03", 1], ["y\r", 0]]) {
    assert.deepEqual(await readHomeState(home), before);
    await using terminal = openTerminal(home, ["plugins", "install", directory]);
    await terminal.waitForOutput(
      /read the variable API_KEY[^]*every conversation[^]*to api.example.com:443\nInstall it\?/,
    );
    await terminal.typeKeys(keys);
    assert.equal((await terminal.exited).code, code);
    assert.ok(!terminal.getRawOutput().includes("\x1b[2J"));
    assert.doesNotMatch(terminal.getScreenText(), /^It asks for no permissions/m);
  }
  const entry = await readConfigEntry(home, "asker");
  assert.deepEqual([entry.permissions, entry.enabled, entry.config], [permissions, true, {
    enabled: true,
  }]);
});

/** `tests/unit/install_refusals_test.ts` has the other rules. */
Deno.test("a package that breaks a rule is refused, and nothing changes", async () => {
  await using home = await createHome({ config: {} });
  const directory = await writePackage(home, "config", { permissions: { read: [home.path] } });
  await assertRefused(
    home,
    ["plugins", "install", directory, "--yes"],
    /plugin.json: the read grant .* covers Bulkhead's config/,
  );
});

Deno.test("a git source gives the named ref, and no hook, filter or submodule runs", async () => {
  await using home = await createHome({ config: {} });
  const directory = await writePackage(home, "repo");
  const canary = join(home.root, "ran");
  const script = `#!/bin/sh\necho "$0" >> ${canary}\n`;
  const createHooks = (hooksDirectory) =>
    Object.fromEntries(
      ["post-checkout", "reference-transaction", "post-index-change"].map((
        hook,
      ) => [`${hooksDirectory}/${hook}`, script]),
    );
  const inner = await writeFiles(join(directory, "inner"), { "file.txt": "" });
  await commitAll(inner);
  await writeFiles(directory, {
    ".gitattributes": "*.ts filter=spy\n",
    ".gitmodules": `[submodule "inner"]\npath = inner\nurl = ${inner}\n`,
  });
  const first = await commitAll(directory);
  await runGit(directory, "tag", "v1");
  await writePackage(home, "repo", { version: "2.0.0" });
  await commitAll(directory);
  await writeFiles(home.root, {
    ...createHooks("hooks"),
    ...createHooks("repo/.git/hooks"),
    "filter": `${script}cat\n`,
    "gitconfig":
      `[core]\nhooksPath = ${home.root}/hooks\n[filter "spy"]\nsmudge = ${home.root}/filter\n[submodule]\nrecurse = true\n`,
  });
  const env = { GIT_CONFIG_GLOBAL: join(home.root, "gitconfig") };
  const url = `git+${pathToFileURL(directory)}`;

  for (const [name, ref] of [["head", ""], ["tag", "#v1"], ["commit", `#${first}`]]) {
    await home.run(["plugins", "install", url + ref, "--yes", "--name", name], { env });
  }
  assert.match(await home.run(["plugins", "list"]), /head +2.0.0 .*\ntag +1.0.0 .*#v1\ncommit +1.0.0/);
  await assertRefused(
    home,
    ["plugins", "install", `${url}#--upload-pack=${home.root}/filter`],
    /not the name of a branch/,
  );
  await assertRefused(home, ["plugins", "install", `${url}#v9`], /Could not fetch v9 from/, { env });
  assert.ok(!existsSync(canary));
  const snapshot = join(home.path, (await readConfigEntry(home, "head")).use);
  assert.ok(!existsSync(join(snapshot, ".git")) && !existsSync(join(snapshot, "inner/file.txt")));

  // An ordinary clone runs both.
  await new Deno.Command("git", { args: ["clone", "--quiet", directory, join(home.root, "clone")], env })
    .output();
  assert.match(await Deno.readTextFile(canary), /filter[^]*post-checkout/);
});

Deno.test("edits keep the config's comments, variables, spacing, line endings, mode and link", async () => {
  await using home = await createHome();
  const text = [
    "\ufeff# Café's server",
    "model:   { name: m, base_url: 'http://127.0.0.1:1', api_key: $NOT_SET_HERE }",
    "plugins:",
    "    -   use: builtin:notes     # keep",
    "        enabled: true",
    "        config: { token: $NOT_SET_HERE }",
    "# The end",
    "",
  ].join("\r\n");
  const real = join(home.root, "real.yaml");
  await Deno.writeTextFile(real, text, { mode: 0o640 });
  await Deno.symlink(real, join(home.path, "config.yaml"));

  await home.run(["plugins", "install", await writePackage(home, "added"), "--yes"]);
  await home.run(["plugins", "disable", "notes"]);
  assert.match(await Deno.readTextFile(real), /# keep\r\n +enabled: false\r\n[^]*- name: added\r\n/);
  await home.run(["plugins", "enable", "notes"]);
  await home.run(["plugins", "remove", "added"]);
  assert.equal(await readConfigText(home), text);
  assert.equal((await Deno.stat(real)).mode & 0o777, 0o640);
  assert.deepEqual(listSnapshots(home, "added"), []);
});

Deno.test("simultaneous commands lose none of one another's edits", async () => {
  const names = ["a", "b", "c", "d"];
  await using home = await createHome({ config: { plugins: names.map((name) => ({ use: `${name}.ts` })) } });
  const directory = await writePackage(home, "twice");
  const installs = [1, 2].map(() => home.cli(["plugins", "install", directory, "--yes"]));
  await Promise.all(names.map((name) => home.run(["plugins", "disable", name])));
  assert.deepEqual((await Promise.all(installs)).map(({ code }) => code).sort(), [0, 1]);
  assert.equal((await readConfigText(home)).match(/"?enabled"?: ?false/g).length, names.length);
  assert.equal(listSnapshots(home, "twice").length, 1);
});

const STORE_ACTION = `payload.set ? store.set("k", payload.set) : store.get("k")`;
const KEEPER_OPTIONS = { answer: STORE_ACTION, permissions: { data: true } };

/** A home with the installed plugin `keeper`, which has stored "kept" in its store. */
const createHomeWithData = cacheHome(async () => {
  const home = await createHome({ config: {} });
  const tokens = await seedUsers(home);
  const source = await writePackage(home, "keeper", KEEPER_OPTIONS);
  const otherSource = await writeFiles(
    join(home.root, "other"),
    createPackageFiles("keeper", { answer: STORE_ACTION }),
  );
  await home.run(["plugins", "install", source, "--yes"]);
  await using server = await startServer(home, { tokens });
  await server.as("alice").action("keeper", "answer", { set: "kept" });
  return Object.assign(home, { tokens, source, otherSource });
});

const readStoredValue = async (server) => (await server.as("alice").action("keeper", "answer")).body;

Deno.test("an installed plugin restarts from its snapshot after its source is deleted", async () => {
  await using home = await createHomeWithData();
  await using server = await startServer(home, { tokens: home.tokens });
  await Deno.remove(home.source, { recursive: true });
  await server.as("alice").action("keeper", "crash");
  assert.equal(await readStoredValue(server), "kept");
});

Deno.test("a plugin that throws on import can be listed, disabled and removed", async () => {
  await using home = await createHome({ config: {} });
  const source = await writePackage(home, "thrower", { before: "throw new Error('on import');" });
  await home.run(["plugins", "install", source, "--yes"]);
  await using server = await startServer(home);
  await server.waitForLog(/on import/);
  await home.run(["plugins", "disable", "thrower"]);
  assert.match(await home.run(["plugins", "list"]), /thrower +1.0.0 +disabled/);
  await home.run(["plugins", "remove", "thrower"]);
  await home.run(["reload"]);
  await assertRefused(home, ["plugins", "remove", "thrower"], /No plugin is named "thrower"/);
});

Deno.test("remove --purge refuses a path as the name", async () => {
  await using home = await createHome({ config: {} });
  await seedUsers(home);
  await assertRefused(home, ["plugins", "remove", "../db", "--purge"], /No plugin is named/);
});

Deno.test("remove warns of the tool_groups entries that would make the next reload fail", async () => {
  const createTool = (name, group) =>
    `host.registerTool({ name: "${name}", group: "${group}", description: "A tool.", inputSchema: { type: "object" }, handler() {} });`;
  await using home = await createHome({
    files: {
      "bank.ts": `export function install(host) { ${createTool("pay", "money")} ${
        createTool("echo", "extensions")
      } }`,
    },
    config: {
      plugins: [{ use: "./bank.ts" }],
      agents: { teller: { tool_groups: ["extensions", "money"] }, auditor: { tool_groups: ["mon*"] } },
    },
  });
  await using _server = await startServer(home);
  const output = await home.run(["plugins", "remove", "bank"]);
  assert.deepEqual(output.match(/^\S+ lists "[^"]+"/gm), ['agents.teller.tool_groups lists "money"']);
  assert.match((await home.cli(["reload"])).stderr, /agents\.teller\.tool_groups lists "money"/);
});

Deno.test("a removed plugin's data is kept for an install from the same source", async () => {
  await using home = await createHomeWithData();
  await home.run(["plugins", "remove", "keeper"]);
  await home.run(["plugins", "install", home.source, "--yes"]);
  await using server = await startServer(home, { tokens: home.tokens });
  assert.equal(await readStoredValue(server), "kept");
});

Deno.test("another source gets a removed plugin's data only with --inherit-data", async () => {
  await using home = await createHomeWithData();
  await home.run(["plugins", "remove", "keeper"]);
  await assertRefused(
    home,
    ["plugins", "install", home.otherSource, "--yes"],
    /by an earlier plugin, from .*keeper\./,
  );
  await home.run(["plugins", "install", home.otherSource, "--yes", "--inherit-data"]);
  await using server = await startServer(home, { tokens: home.tokens });
  assert.equal(await readStoredValue(server), "kept");
});

Deno.test("--purge deletes the records and the data directory of an already removed plugin", async () => {
  await using home = await createHomeWithData();
  await using server = await startServer(home, { tokens: home.tokens });
  const dataFile = join(home.path, "plugin-data/keeper/file");
  await Deno.writeTextFile(dataFile, "");
  await home.run(["plugins", "remove", "keeper"]);
  await home.run(["plugins", "remove", "keeper", "--purge"]);
  assert.ok(!existsSync(dataFile));
  await home.run(["plugins", "install", home.source, "--yes"]);
  await home.run(["reload"]);
  assert.equal(await readStoredValue(server), null);
});

Deno.test("store records block an install even if their source is unknown", async () => {
  await using home = await createHomeWithData();
  await home.configure({});
  await Deno.remove(join(home.path, "plugins/keeper/origin"));
  await assertRefused(home, ["plugins", "install", home.otherSource, "--yes"], /by an earlier plugin\./);
});

Deno.test("an install keeps the entries of a config whose lines end in a lone CR", async () => {
  await using home = await createHome({ config: "# mine\rplugins:\r  - use: builtin:notes\r" });
  await home.run(["plugins", "install", await writePackage(home, "added"), "--yes"]);
  assert.match(await home.run(["plugins", "list"]), /notes .*\nadded /);
});
