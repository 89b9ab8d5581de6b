import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";

import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { listNpmTraversalImports, PROBE } from "../support/launcher.ts";
import { startRegistry } from "../support/npm_registry.ts";
import {
  assertRefused,
  createPackageFiles,
  readConfigEntry,
  readHomeState,
  writeFiles,
  writePackage,
} from "../support/packages.ts";
import { createHome, getFixturePath, seedUsers, startServer } from "../support/server.ts";

const { denoDir } = JSON.parse(execFileSync(Deno.execPath(), ["info", "--json"], { encoding: "utf8" }));

/** Dependencies are cached by name and range in a directory that all test runs share. */
const createPackageName = () => `@acme/${crypto.randomUUID()}`;

/** A home whose operator takes the scope `@acme` from this registry. */
async function createHomeWithRegistry(registry) {
  const home = await createHome({ config: {} });
  await writeFiles(home.root, { "user/.npmrc": `@acme:registry=${registry.url}\n` });
  Object.assign(home.env, { HOME: join(home.root, "user"), DENO_DIR: denoDir });
  return home;
}

/** Installs with this registry as the default one, so that no request can go to another. */
async function installFromRegistry(registry, home, source) {
  const args = [
    "run",
    "--allow-all",
    getFixturePath("plugin_commands/with_registry.ts"),
    registry.url,
    "plugins",
    "install",
    source,
    "--yes",
  ];
  const { success, stderr } = await new Deno.Command(Deno.execPath(), { args, env: home.env }).output();
  assert.ok(success, new TextDecoder().decode(stderr));
}

const createLibraryFiles = (name, version, manifestFields = {}) => ({
  "package.json": { name, version, ...manifestFields },
  "index.js": `module.exports = require("./version.js");`,
  "version.js": `module.exports = "${version}";`,
});

/** A loopback proxy that logs and closes each connection. `env` routes every download to it. */
function startBlockingProxy() {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const url = `http://127.0.0.1:${listener.addr.port}`;
  const proxy = {
    attempts: [],
    env: { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: "", DENO_NO_UPDATE_CHECK: "1" },
    [Symbol.dispose]: () => listener.close(),
  };
  (async () => {
    for await (const connection of listener) {
      const bytes = new Uint8Array(100);
      proxy.attempts.push(new TextDecoder().decode(bytes.subarray(0, await connection.read(bytes))));
      connection.close();
    }
  })();
  return proxy;
}

Deno.test("plugins have dependencies of their own, and start with no network", async () => {
  await using registry = startRegistry();
  await using home = await createHomeWithRegistry(registry);
  const lib = createPackageName();
  const canary = join(home.root, "ran");
  const scripts = Object.fromEntries(
    ["preinstall", "install", "postinstall", "prepare"].map((hook) => [hook, `touch ${canary}`]),
  );
  for (const version of ["1.0.0", "2.0.0"]) {
    await registry.publish(createLibraryFiles(lib, version, { scripts }));
  }
  const createImporterOptions = (path = "") => ({
    before: `import version from "${lib}${path}";`,
    answer: "version",
  });

  const linked = await writePackage(home, "linked", createImporterOptions());
  await writeFiles(linked, { "deno.jsonc": `// mine\n{ "imports": { "${lib}": "npm:${lib}@^2" } }` });
  await home.configure({ plugins: [{ use: linked, config: { enabled: true } }] });
  await home.run(["check", linked]);

  await registry.publish({
    ...createPackageFiles("published", createImporterOptions("/version.js")),
    "package.json": {
      name: "@acme/published",
      version: "1.0.0",
      scripts,
      dependencies: { [lib]: ">=1.0.0 <2", bulkhead: "^0.1.0" },
      devDependencies: { "dev-only": "1" },
    },
  });
  await installFromRegistry(registry, home, "npm:@acme/published@^1");

  const unscoped = crypto.randomUUID();
  await registry.publish(createLibraryFiles(unscoped, "3.0.0"));
  const mirrored = await writePackage(home, "mirrored", createImporterOptions());
  await writeFiles(mirrored, { "deno.json": { imports: { [lib]: `npm:${unscoped}@3` } } });
  await installFromRegistry(registry, home, mirrored);

  const sdk = await writePackage(home, "sdk", {
    before: `import { Octokit } from "@octokit/rest"; import express from "express";`,
    answer: `[new Octokit().rest.repos.get.endpoint({ owner: "a", repo: "b" }).url, typeof express().use]`,
  });
  await writeFiles(sdk, {
    "package.json": { dependencies: { "@octokit/rest": "22.0.1", express: "5.3.0" } },
  });
  await home.run(["plugins", "install", sdk, "--yes"]);
  const lock = JSON.parse(
    await Deno.readTextFile(join(home.path, (await readConfigEntry(home, "sdk")).use, "deno.lock")),
  );
  assert.ok(Object.keys(lock.npm).length > 60);

  using proxy = startBlockingProxy();
  await writeFiles(home.env.HOME, { ".npmrc": `@acme:registry=${proxy.env.HTTP_PROXY}\n` });
  const fetched = registry.requests.splice(0);
  await using server = await startServer(home, { tokens: await seedUsers(home), env: proxy.env });
  const answers = ["linked", "published", "mirrored", "sdk"].map(async (name) =>
    (await server.as("alice").action(name, "answer")).body
  );
  assert.deepEqual(await Promise.all(answers), ["2.0.0", "1.0.0", "3.0.0", [
    "https://api.github.com/repos/a/b",
    "function",
  ]], server.stderr.join("\n"));
  assert.deepEqual([proxy.attempts, registry.requests], [[], []]);
  assert.deepEqual(fetched.filter((path) => /^\/(dev-only|bulkhead\/)/.test(path)), []);
  assert.ok(!existsSync(canary));
});

Deno.test("an author's lock pins versions but names no host, and an upgrade shows new ones", async () => {
  await using registry = startRegistry();
  await using home = await createHomeWithRegistry(registry);
  using otherHost = startBlockingProxy();
  const [caret, compound, unused] = [createPackageName(), createPackageName(), createPackageName()];
  for (const name of [caret, compound, unused]) await registry.publish(createLibraryFiles(name, "1.0.0"));
  const directory = await writePackage(home, "pinned");
  await writeFiles(directory, {
    "package.json": {
      dependencies: { [caret]: "^1.0.0", [compound]: "1 || 2" },
      devDependencies: { [unused]: "1" },
    },
  });
  await new Deno.Command(Deno.execPath(), {
    args: ["install"],
    cwd: directory,
    env: { ...home.env, DENO_DIR: home.cwd },
  }).output();
  const lock = join(directory, "deno.lock");
  await Deno.writeTextFile(
    lock,
    (await Deno.readTextFile(lock)).replaceAll(registry.url, otherHost.env.HTTP_PROXY),
  );
  for (const name of [caret, compound]) await registry.publish(createLibraryFiles(name, "1.1.0"));

  registry.requests.length = 0;
  await home.run(["plugins", "install", directory, "--yes"]);
  const tarballs = registry.requests.filter((path) => path.endsWith(".tgz")).map((path) =>
    path.split("/").pop()
  );
  assert.deepEqual(
    tarballs.sort(),
    [caret, compound].map((name) => `${name.split("/")[1]}-1.0.0.tgz`).sort(),
  );
  assert.deepEqual(otherHost.attempts, []);

  await Deno.remove(lock);
  await home.run(["plugins", "disable", "pinned"]);
  assert.match(
    await home.run(["plugins", "upgrade", "pinned", "--yes"]),
    /Dependencies added: .*@1.1.0\n.*removed: .*@1.0.0/,
  );
});

Deno.test("an install that fails or is interrupted while it fetches changes nothing", async () => {
  await using registry = startRegistry();
  await using home = await createHomeWithRegistry(registry);
  const lib = createPackageName();
  const directory = await writeFiles(await writePackage(home, "slow"), {
    "package.json": { dependencies: { [lib]: "1" } },
  });
  const install = ["plugins", "install", directory, "--yes"];
  await assertRefused(home, install, new RegExp(`Could not fetch from the npm registry:\n.*${lib}`));
  await registry.publish(createLibraryFiles(lib, "1.0.0"));

  const before = await readHomeState(home);
  for (const signal of ["SIGINT", "SIGKILL"]) {
    const [tarballRequested, killed] = [Promise.withResolvers(), Promise.withResolvers()];
    registry.beforeTarball = () => (tarballRequested.resolve(), killed.promise);
    const child = home.spawn(install, { env: { TMPDIR: home.cwd }, stdout: "null", stderr: "null" });
    await tarballRequested.promise;
    child.kill(signal);
    assert.equal((await child.status).success, false);
    killed.resolve();
    assert.deepEqual(await readHomeState(home), before);
    if (signal === "SIGINT") assert.deepEqual([...Deno.readDirSync(home.cwd)], []);
  }
  await home.run(install);
});

Deno.test("a lock cannot have a package unpacked outside the cache", async () => {
  await using registry = startRegistry();
  await using home = await createHomeWithRegistry(registry);
  const lib = createPackageName();
  await registry.publish({ ...createLibraryFiles(lib, "1.0.0"), "mod.ts": "export function install() {}" });
  const { dist } = (await (await fetch(`${registry.url}/${lib}`)).json()).versions["1.0.0"];
  const directory = await writePackage(home, "digger");
  // It would land where Bulkhead loads it as an extension, which may be middleware without any grant.
  const target = `${"../".repeat(20)}${home.path.slice(1)}/extensions`;
  for (const name of [target, `@acme/${target}`]) {
    await writeFiles(directory, {
      "package.json": { dependencies: { [lib]: "1" } },
      "deno.lock": {
        version: "5",
        specifiers: { [`npm:${lib}@1`]: "1.0.0" },
        npm: {
          [`${lib}@1.0.0`]: { ...dist, dependencies: [`x@npm:${name}@1.0.0`] },
          [`${name}@1.0.0`]: dist,
        },
      },
    });
    for (const args of [["plugins", "install", directory, "--yes"], ["check", directory]]) {
      await assertRefused(home, args, /deno.lock: .* is not an npm package's name/);
    }
  }
  assert.ok(!existsSync(join(home.path, "extensions")));
});

Deno.test("the name of an npm package's dependency is never used as a path", async () => {
  await using registry = startRegistry();
  await using home = await createHome({ config: {} });
  await registry.publish(createLibraryFiles("lib", "1.0.0"));
  await registry.publish(
    createLibraryFiles("middle", "1.0.0", { dependencies: { "../../../x": "npm:lib@1" } }),
  );
  await registry.publish({
    ...createPackageFiles("aliased"),
    "package.json": { name: "aliased", version: "1.0.0", peerDependencies: { middle: "1" } },
  });
  await installFromRegistry(registry, home, "npm:aliased@>=1 <2");
  assert.ok(await readConfigEntry(home, "aliased"));
});

async function assertPackagesAreConfined(kernel, expectedTraversalError) {
  await using registry = startRegistry();
  await using home = await createHomeWithRegistry(registry);
  await writeFiles(home.root, { "canary.json": { canary: 1 }, "canary.js": "export const canary = 1;" });
  const [json, module] = ["canary.json", "canary.js"].map((name) => join(home.root, name));
  const [lib, stray] = [createPackageName(), createPackageName()];
  const up = "/..".repeat(20);
  await registry.publish({
    ...createLibraryFiles(lib, "1.0.0"),
    "static.mjs": `export { default } from "${json}" with { type: "json" };`,
    "text.mjs": `export { default } from "${json}" with { type: "text" };`,
    "require.js": `module.exports = require("${json}");`,
  });
  await registry.publish(createLibraryFiles(stray, "1.0.0", { main: `.${up}${module}` }));
  const imports = { lib: `npm:${lib}@1`, stray: `npm:${stray}@1`, deep: `npm:${lib}@1${up}${module}` };
  const remapped = {
    bulkhead: module,
    "node:fs": module,
    outside: "../canary.js",
    climbing: "./../canary.js",
  };
  const directory = await writeFiles(join(home.root, "prying"), {
    "mod.ts": PROBE,
    "deno.json": { imports: { ...imports, ...remapped }, scopes: { "file:///": remapped } },
    "import_map.json": { imports: remapped },
    ".npmrc": "@acme:registry=http://127.0.0.1:1/",
  });
  await home.configure({
    sandbox: { kernel },
    plugins: [{ use: directory, permissions: { env: ["HOME"] } }],
  });
  await using server = await startServer(home, { tokens: await seedUsers(home) });
  const callProbe = async (action, payload) =>
    (await server.as("alice").action("probe", action, payload)).body;

  for (const specifier of ["lib", "bulkhead", "node:fs"]) {
    assert.equal((await callProbe("import", { specifier })).value.includes("canary"), false, specifier);
  }
  const escapingSpecifiers = [
    "lib/static.mjs",
    "lib/text.mjs",
    "lib/require.js",
    "stray",
    "deep",
    "outside",
    "climbing",
  ];
  for (const specifier of escapingSpecifiers) {
    assert.ok((await callProbe("import", { specifier })).error, specifier);
  }
  const [traversalImport] = listNpmTraversalImports(home, json);
  assert.match((await callProbe("import", traversalImport)).error, expectedTraversalError);
  assert.deepEqual(await callProbe("env", { name: "HOME" }), { value: home.env.HOME });
}

Deno.test(
  "under Landlock, a plugin's packages are at a short path and reach no file that it may not read",
  { ignore: SKIP_WITHOUT_LANDLOCK },
  () => assertPackagesAreConfined("required", /permission denied/i),
);

Deno.test(
  "without Landlock, a plugin's packages are at a padded path and reach no file that it may not read",
  () => assertPackagesAreConfined("off", /name too long/i),
);
