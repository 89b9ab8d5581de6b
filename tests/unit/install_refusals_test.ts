/** The packages and sources that `plugins install` refuses. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { defineCommand } from "../../src/cli/commands/plugins.ts";
import { parseSource } from "../../src/cli/packages/source.ts";
import { runCommand } from "../support/in_process_command.ts";
import { createPackageFiles, readHomeState, writeFiles, writePackage } from "../support/packages.ts";
import { createHome } from "../support/server.ts";

const TRACKER = { origins: ["https://api.tracker.example"] };
const OAUTH2 = {
  authorization_url: "https://tracker.example/authorize",
  token_url: "https://tracker.example/token",
  scopes: ["read"],
};

/** `createSource` gets the home, and returns the directory to install. */
async function assertInstallRefused(createSource, expected) {
  await using home = await createHome({ config: "plugins:\n  - { name: Taken, use: ../work/taken.ts }\n" });
  const source = await createSource(home);
  const before = await readHomeState(home);
  const { error } = await runCommand(defineCommand, home, ["install", source, "--yes"]);
  assert.match(error?.message, expected);
  assert.deepEqual(await readHomeState(home), before);
}

Deno.test("a name that the config has in another case is refused", () =>
  assertInstallRefused((home) => writePackage(home, "taken"), /"taken" is in the config already/));

Deno.test("a write grant over another plugin's code is refused", () =>
  assertInstallRefused(
    (home) => writePackage(home, "app", { permissions: { write: [join(home.root, "work")] } }),
    /covers plugin code/,
  ));

Deno.test("a net grant of every host is refused", () =>
  assertInstallRefused(
    (home) => writePackage(home, "app", { permissions: { net: ["*"] } }),
    /the net grant "\*" is not a host/,
  ));

Deno.test("a directory that contains the home is refused", () =>
  assertInstallRefused((home) => home.root, /which the plugin could then read/));

const writeConnection = (directory, fields) =>
  writeSettings(directory, { connections: { tracker: { ...TRACKER, ...fields } } });
const writeSettings = (directory, settings) =>
  writeFiles(directory, {
    "plugin.json": {
      name: "app",
      version: "1.0.0",
      extensions: { bulkhead: { entry: "./mod.ts", ...settings } },
    },
  });

/** Each function changes a valid package in `directory`. */
const INVALID_PACKAGES = {
  "no entry file": [
    (directory) => Deno.remove(join(directory, "mod.ts")),
    /the entry ".\/mod.ts" does not exist/,
  ],
  "no manifest": [(directory) => Deno.remove(join(directory, "plugin.json")), /has no plugin.json/],
  "a link to the home": [
    (directory, home) => Deno.symlink(home.path, join(directory, "out")),
    /out is a symbolic link that leaves/,
  ],
  "a path as its name": [
    (directory) => writeFiles(directory, createPackageFiles("../db")),
    /"..\/db" cannot be a plugin's name/,
  ],
  "more than 256 MiB": [
    (directory) => Deno.truncate(join(directory, "mod.ts"), 2 ** 28),
    /at most 20000 files and 256 MiB/,
  ],
  "an undefined connection": [
    (directory) => writeSettings(directory, { permissions: { connections: ["tracker"] } }),
    /"tracker", which its manifest does not define/,
  ],
  "a connection over http": [
    (directory) => writeConnection(directory, { origins: ["http://api.tracker.example"] }),
    /plugin.json: .*must use https/,
  ],
  "a variable in a connection": [
    (directory) => writeConnection(directory, { oauth2: { ...OAUTH2, client_id: "$HOME" } }),
    /cannot start with "\$"/,
  ],
  "a value in a connection": [
    (directory) => writeConnection(directory, { scope: "shared", value: "abc" }),
    /cannot have a value or a client_secret/,
  ],
};

for (const [problem, [changePackage, expected]] of Object.entries(INVALID_PACKAGES)) {
  Deno.test(`a package with ${problem} is refused`, () =>
    assertInstallRefused(async (home) => {
      const directory = await writePackage(home, "app");
      await changePackage(directory, home);
      return directory;
    }, expected));
}

Deno.test("a git source over SSH, or with credentials, is refused", () => {
  assert.throws(() => parseSource("git+ssh://host/a", "/"), /A source is a directory/);
  assert.throws(() => parseSource("git+https://me:secret@git.example/a", "/"), /takes no credentials/);
});
