import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isQuotaExceeded } from "../../src/launcher/processes/disk_quota.ts";

const MIB = 1 << 20;
const WRITE_FILE = `head -c ${2 * MIB} /dev/urandom >`;
const LONG_PATH = `${"d".repeat(200)}/`.repeat(15);
const ignore = Deno.build.os !== "linux";

const SCRIPTS = {
  "an ordinary name": `${WRITE_FILE} file`,
  "a name that is not UTF-8": `${WRITE_FILE} "$(printf 'caf\\351')"`,
  "a path longer than PATH_MAX":
    `mkdir -p a/${LONG_PATH} b/${LONG_PATH} && ${WRITE_FILE} b/${LONG_PATH}file && mv b a/${LONG_PATH}`,
};

function createTree(script) {
  const path = Deno.makeTempDirSync();
  execFileSync("/bin/sh", ["-c", script], { cwd: path });
  return { path, [Symbol.dispose]: () => execFileSync("rm", ["-rf", path]) };
}

for (const [description, script] of Object.entries(SCRIPTS)) {
  Deno.test(`a file with ${description} counts toward the quota`, { ignore }, async () => {
    using tree = createTree(script);
    assert.equal(await isQuotaExceeded({ paths: [tree.path], bytes: MIB }), true);
    assert.equal(await isQuotaExceeded({ paths: [tree.path], bytes: 3 * MIB }), false);
  });
}

Deno.test("an entry that is deleted while du runs does not exceed the quota", { ignore }, async () => {
  using tree = createTree(SCRIPTS["a name that is not UTF-8"]);
  using mock = createTree(":");
  const script =
    `#!/bin/sh\necho "du: cannot access 'a': No such file or directory" >&2\necho 2048\nexit 1\n`;
  Deno.writeTextFileSync(join(mock.path, "du"), script, { mode: 0o755 });
  const source = `import { isQuotaExceeded } from "${
    import.meta.resolve("../../src/launcher/processes/disk_quota.ts")
  }";
    for (const bytes of [${MIB}, ${3 * MIB}]) console.log(await isQuotaExceeded({ paths: ["."], bytes }));`;
  const { stdout } = await new Deno.Command(Deno.execPath(), {
    args: ["eval", "--no-config", source],
    cwd: tree.path,
    env: { PATH: mock.path, NO_COLOR: "1" },
  }).output();
  assert.equal(new TextDecoder().decode(stdout), "true\nfalse\n");
});

Deno.test("a directory with no read permission exceeds the quota", { ignore }, () => {
  // Root reads any directory, so it measures as another user, with a copy of the module that this user can read.
  using directory = mkdtempDisposableSync(join(tmpdir(), "bulkhead-quota-"));
  const cwd = directory.path;
  Deno.chmodSync(cwd, 0o777);
  const sources = ["launcher/processes/disk_quota.ts", "lib/fs/paths.ts", "lib/units.ts"];
  execFileSync("cp", ["--parents", ...sources, cwd], { cwd: join(import.meta.dirname, "../../src") });
  const script = `import { isQuotaExceeded } from "./${sources[0]}";
    Deno.mkdirSync("data");
    const quota = { paths: [Deno.realPathSync("data")], bytes: ${MIB} };
    const before = await isQuotaExceeded(quota);
    Deno.mkdirSync("data/private", { mode: 0o300 });
    console.log(before, await isQuotaExceeded(quota));
    Deno.chmodSync("data/private", 0o700);`;
  const { stdout, stderr } = new Deno.Command(Deno.execPath(), {
    args: ["eval", "--no-config", script],
    cwd,
    env: { DENO_DIR: join(cwd, "cache"), NO_COLOR: "1" },
    uid: Deno.uid() === 0 ? 65534 : undefined,
  }).outputSync();
  assert.equal(new TextDecoder().decode(stdout), "false true\n", new TextDecoder().decode(stderr));
});
