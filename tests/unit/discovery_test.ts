import assert from "node:assert/strict";
import { join } from "node:path";
import { planTestDeployment } from "../support/planning.ts";
import { createHome } from "../support/server.ts";

const createEmptyFiles = (...names) => Object.fromEntries(names.map((name) => [name, ""]));
const planSpecs = async (home, config = {}) => (await planTestDeployment(home, config)).deployment.plugins;
const planNames = async (home, config) => (await planSpecs(home, config)).map(({ name }) => name);

Deno.test("a scan takes direct modules and plugin directories by name, and nothing else", async () => {
  const taken = ["b.ts", "a.js", "c.mjs", "d/mod.ts", "e/extension.js", "mod.ts"];
  const left = [
    ".hidden.ts",
    "b_test.ts",
    "b.test.js",
    "types.d.ts",
    "notes.md",
    "lib/helper.ts",
    "deep/x/mod.ts",
  ];
  await using home = await createHome({
    files: createEmptyFiles(...[...taken, ...left].map((name) => `extensions/${name}`)),
  });
  assert.deepEqual(await planNames(home), ["a", "b", "c", "d", "e", "mod"]);
});

Deno.test("a loose extension has every agent grant, no I/O or npm, and data under its real path", async () => {
  await using home = await createHome({
    files: createEmptyFiles("elsewhere/a/mod.ts", "elsewhere/a/package.json", "extensions/.keep"),
  });
  await Deno.symlink("../elsewhere/a", join(home.path, "extensions/linked"));
  const { sandboxes: [{ spec, command }] } = await planTestDeployment(home, {});
  assert.deepEqual([spec.name, spec.scope, spec.dataKey], ["linked", "home", join(home.path, "elsewhere/a")]);
  assert.deepEqual(spec.permissions, {
    net: [],
    read: [],
    write: [],
    env: [],
    data: false,
    sharedStore: false,
    connections: [],
    triggers: [],
    agent: ["middleware", "routes", "replace_tools"],
  });
  assert(command.args.includes("--no-npm"));
});

Deno.test("a duplicate of the same real path and export is ignored, and another export is not", async () => {
  await using home = await createHome({ files: createEmptyFiles("extensions/a.ts", "code/b/mod.ts") });
  await Deno.symlink("extensions/a.ts", join(home.path, "alias.ts"));
  const { deployment, notices } = await planTestDeployment(home, {
    extensions: { extra_paths: ["alias.ts", "extensions"] },
    plugins: [{ use: "code/b" }, { name: "twin", use: "code/b/mod.ts:install" }, {
      name: "other",
      use: "code/b:other",
    }],
  });
  assert.deepEqual(deployment.plugins.map(({ name }) => name), ["a", "b", "other"]);
  assert.match(notices.join(), /config.yaml:7: "twin" is ignored/);
});

Deno.test("a duplicate is refused if ignoring it would drop a guard or a required plugin", async () => {
  await using home = await createHome({ files: createEmptyFiles("policy.ts") });
  const first = { use: "policy.ts", config: { deny: "a" }, permissions: { agent: ["middleware"] } };
  const planWithDuplicate = (record) =>
    planTestDeployment(home, { plugins: [first, { name: "second", use: "policy.ts", ...record }] });
  for (const record of [{ ...first, config: { deny: "b" } }, { required: true }, { approve: ["delete"] }]) {
    await assert.rejects(
      planWithDuplicate(record),
      /config.yaml:8: "second" would not be in force, because "policy"/,
    );
  }
  assert.equal((await planWithDuplicate(structuredClone(first))).sandboxes.length, 1);
});

Deno.test("switching extensions off names the guards that are no longer enforced", async () => {
  await using home = await createHome();
  const { notices } = await planTestDeployment(home, {
    extensions: { enabled: false },
    plugins: [{ use: "plain.ts" }, { use: "policy.ts", permissions: { agent: ["middleware"] } }],
  });
  assert.equal(notices.length, 2);
  assert.match(notices[1], /config.yaml:5: the middleware of "policy" is not in force/);
});

Deno.test("a config entry replaces the loose extension that it names, in place, and can switch it off", async () => {
  await using home = await createHome({
    files: createEmptyFiles("extensions/a.ts", "extensions/b/mod.ts", "extensions/c.ts", "z.ts"),
  });
  const specs = await planSpecs(home, {
    plugins: [
      { use: "z.ts" },
      { name: "granted", use: "extensions/a.ts", permissions: { net: ["a.example"] } },
      { use: "extensions/b", enabled: false },
    ],
  });
  assert.deepEqual(specs.map(({ name, scope }) => `${name} ${scope}`), [
    "granted record",
    "c home",
    "z record",
  ]);
  assert.deepEqual([specs[0].dataKey, specs[0].permissions.agent], ["granted", []]);
});

Deno.test("loose extensions are renamed if a config entry or another extension has their name", async () => {
  await using home = await createHome({
    files: createEmptyFiles("extensions/a.js", "extensions/a.ts", "code/a.ts"),
  });
  assert.deepEqual(await planNames(home, { plugins: [{ use: "code/a.ts" }] }), ["a-2", "a-3", "a"]);
});

Deno.test("a directory in extra_paths is one plugin if it has an entry, and is scanned if not", async () => {
  await using home = await createHome({
    files: createEmptyFiles("one/mod.ts", "one/helper.ts", "many/x.ts", "many/y.ts"),
  });
  assert.deepEqual(await planNames(home, { extensions: { extra_paths: ["one", "many"] } }), [
    "one",
    "x",
    "y",
  ]);
});

Deno.test("a manifest's entries load in its order", async () => {
  const manifest = { name: "p", version: "1.0.0", extensions: { bulkhead: { entry: ["./z.ts", "./a.ts"] } } };
  await using home = await createHome({
    files: { ...createEmptyFiles("p/a.ts", "p/z.ts", "p/mod.ts"), "p/plugin.json": JSON.stringify(manifest) },
  });
  const [{ entries }] = await planSpecs(home, { plugins: [{ use: "p" }] });
  assert.deepEqual(
    entries,
    ["z", "a"].map((name) => ({ path: `${home.path}/p/${name}.ts`, exportName: "install" })),
  );
});

Deno.test("switching extensions off skips every source, config entries included", async () => {
  await using home = await createHome({ files: createEmptyFiles("extensions/a.ts", "b.ts", "c.ts") });
  const { deployment, notices } = await planTestDeployment(home, {
    extensions: { enabled: false, extra_paths: ["b.ts"] },
    plugins: [{ use: "c.ts" }],
  });
  assert.deepEqual(deployment.plugins, []);
  assert.match(notices.join(), /switched off/);
});

Deno.test("a plugin that cannot start gets a load error and no command, and does not affect the others", async () => {
  const files = createEmptyFiles(
    "mod.ts",
    "bare/readme.md",
    "x.py",
    "leaky/mod.ts",
    "dangling/mod.ts",
    "a,b.ts",
    "fine/lib/real.ts",
  );
  await using home = await createHome({ files });
  await Deno.symlink(home.cwd, join(home.path, "leaky/out"));
  await Deno.symlink("../later", join(home.path, "dangling/out"));
  await Deno.symlink("lib/real.ts", join(home.path, "fine/mod.ts"));
  await Deno.symlink("loop", join(home.path, "loop"));
  const expectedErrors = {
    missing: /does not exist/,
    "builtin:nothing": /does not exist/,
    bare: /has no mod.ts/,
    "x.py": /is not a .ts/,
    leaky: /leaves the plugin's directory/,
    dangling: /leaves the plugin's directory/,
    "a,b.ts": /comma/,
    loop: /does not exist/,
    ".": /covers Bulkhead's config/,
  };
  const { sandboxes } = await planTestDeployment(home, {
    plugins: [...Object.keys(expectedErrors), "fine"].map((use) => ({ use })),
  });
  assert(sandboxes.pop().command);
  assert.equal(sandboxes.length, Object.keys(expectedErrors).length);
  for (const { spec, command } of sandboxes) {
    assert.match(spec.loadError, expectedErrors[spec.source]);
    assert.equal(command, undefined);
  }
});

Deno.test("a plugin's id depends on its config and its files, and not on its line", async () => {
  await using home = await createHome({ files: createEmptyFiles("p/mod.ts", "p/lib/deep.ts") });
  const planId = async (record = {}, rest = {}) =>
    (await planSpecs(home, { ...rest, plugins: [{ use: "p", ...record }] }))[0].id;
  const id = await planId();
  await home.write("p/.git/index", "changed");
  assert.equal(await planId({}, { server: { port: 1 } }), id);
  assert.notEqual(await planId({ config: { a: 1 } }), id);
  assert.notEqual(await planId({ integrity: "sha256-x" }), id);
  await home.write("p/lib/deep.ts", "// changed");
  assert.notEqual(await planId(), id);
});

Deno.test("a link inside a plugin may lead to a file or down, but not to a directory further up", async () => {
  await using home = await createHome({ files: createEmptyFiles("p/mod.ts", "p/a/b/note") });
  const getLinkError = async (link, target) => {
    await Deno.symlink(target, join(home.path, "p", link));
    const [{ loadError }] = await planSpecs(home, { plugins: [{ use: "p" }] });
    await Deno.remove(join(home.path, "p", link));
    return loadError;
  };
  assert.equal(await getLinkError("a/b/file", "../../mod.ts"), undefined);
  assert.equal(await getLinkError("down", "a/b"), undefined);
  // Deno would let the plugin import `self/..%2Fconfig.yaml`.
  assert.match(await getLinkError("self", "."), /leads to a directory further up/);
  assert.match(await getLinkError("a/b/up", "../.."), /leads to a directory further up/);
});
