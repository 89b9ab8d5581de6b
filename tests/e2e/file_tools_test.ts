import assert from "node:assert/strict";
import { join } from "node:path";
import { startModel } from "../support/model.ts";
import { startBulkhead } from "../support/server.ts";
import { createThread, runThread } from "../support/threads.ts";
import { assertToolFails, assertToolSucceeds, createToolFixtureEntry } from "../support/tools.ts";

const KIB = 1024;
let server, model, alice, bob, tempDirectory, disk;

const writeFile = (file_path, content, user = alice) =>
  assertToolSucceeds(user, "write_file", { file_path, content });
const readFile = (file_path, overrides = {}, user = alice) =>
  assertToolSucceeds(user, "read_file", { file_path, ...overrides });
const createEditArguments = (file_path, old_string, new_string, overrides = {}) => ({
  file_path,
  old_string,
  new_string,
  ...overrides,
});
const getResultLines = async (name, args) => (await assertToolSucceeds(alice, name, args)).split("\n");

/** Has the model make these calls in one step of a thread, and returns their results. */
async function runModelStep(threadId, ...calls) {
  model.script({ calls: calls.map(([name, args]) => ({ name, args })) }, "Done.");
  await runThread(alice, "Go.", threadId);
  return model.requests[1].results.slice(-calls.length);
}

Deno.test.beforeAll(async () => {
  tempDirectory = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-files-" }));
  disk = join(tempDirectory, "disk");
  const [shelf, other] = [join(tempDirectory, "shelf"), join(tempDirectory, "other")];
  for (const directory of [disk, shelf, other]) await Deno.mkdir(directory);
  await Deno.writeTextFile(join(shelf, "rules.md"), "Be kind.\n");
  await Deno.writeTextFile(join(other, "canary.txt"), "canary");
  model = startModel();
  const permissions = { agent: ["routes"], read: [disk, shelf], write: [disk] };
  const createMountSource = (prefix, backend) =>
    `import * as sdk from "bulkhead";
     export const install = (host) => host.registerBackendRoute("${prefix}", sdk.${backend});`;
  server = await startBulkhead({
    files: {
      "late.ts": createMountSource("/shelf/", "storeBackend()"),
      "ungranted.ts": createMountSource("/other/", `directoryBackend(${JSON.stringify(other)})`),
    },
    config: {
      model: model.config,
      plugins: [
        createToolFixtureEntry("routes", { config: { disk, shelf }, permissions }),
        { use: "./late.ts", permissions: { agent: ["routes"] } },
        { use: "./ungranted.ts", permissions: { agent: ["routes"] } },
      ],
    },
  });
  [alice, bob] = [server.as("alice"), server.as("bob")];
});

Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
  await Deno.remove(tempDirectory, { recursive: true });
});

Deno.test("every kind of storage writes, lists, reads, edits, searches and deletes identically", async () => {
  const threadId = await createThread(alice);
  for (const root of ["/work", "/artifacts", "/abcd/work", "/team/work", "/disk/work"]) {
    const call = root.endsWith("/work") && root !== "/work"
      ? async (name, args) => (await alice.tool(name, args)).body.content
      : async (name, args) => (await runModelStep(threadId, [name, args]))[0];
    const file_path = `${root}/é 文/a.md`;
    assert.equal(await call("write_file", { file_path, content: "one\ntwo\0\n" }), `Wrote ${file_path}.`);
    assert.equal(await call("ls", { path: root }), `${root}/é 文/`);
    assert.equal(await call("ls", { path: `${root}/é 文/` }), `${file_path}\t9 bytes`);
    assert.equal(
      await call("edit_file", createEditArguments(file_path, "one", "$& 1")),
      `Replaced 1 occurrence in ${file_path}.`,
    );
    assert.equal(await call("read_file", { file_path }), "1\t$& 1\n2\ttwo\0");
    assert.equal(await call("glob", { pattern: "**/*.{md,txt}", path: root }), file_path);
    assert.equal(await call("grep", { pattern: "$&", path: root }), `${file_path}:1:$& 1`);
    assert.equal(await call("delete", { file_path: `${root}/é 文` }), `${root}/é 文 is a directory.`);
    assert.equal(await call("delete", { file_path }), `Deleted ${file_path}.`);
    assert.equal(await call("read_file", { file_path }), "File not found.");
  }
});

Deno.test("a mount ends at a segment boundary, and other files belong to one thread", async () => {
  const threadId = await createThread(alice);
  await runModelStep(threadId, ["write_file", { file_path: "/abcde/x.md", content: "mine" }]);
  const calls = [["read_file", { file_path: "/abcde/x.md" }], ["grep", { pattern: "mine", path: "/abcd" }]];
  assert.deepEqual(await runModelStep(threadId, ...calls), ["1\tmine", "Nothing found."]);
  assert.deepEqual(await runModelStep(undefined, ...calls), ["File not found.", "Nothing found."]);
  assert.match(
    await assertToolFails(alice, ...calls[0]),
    /^Outside a conversation, only mounted directories.*\/abcd\//,
  );
});

Deno.test("files are isolated between mounts, and between users unless the mount is shared", async () => {
  await writeFile("/a/b/c.md", "inner");
  await writeFile("/a/c.md", "outer");
  await writeFile("/team/c.md", "common");
  assert.deepEqual([await readFile("/a/b/c.md"), await readFile("/a/c.md")], ["1\tinner", "1\touter"]);
  assert.deepEqual(await getResultLines("ls", { path: "/a" }), ["/a/b/", "/a/c.md\t5 bytes"]);
  assert.equal(await assertToolFails(alice, "read_file", { file_path: "/abcd/c.md" }), "File not found.");
  assert.equal(await assertToolFails(bob, "read_file", { file_path: "/a/c.md" }), "File not found.");
  assert.equal(await readFile("/team/c.md", {}, bob), "1\tcommon");
});

Deno.test("ls, glob and grep on a directory include a mount inside it", async () => {
  const threadId = await createThread(alice);
  await writeFile("/company/knowledge/faq.md", "holiday");
  await runModelStep(threadId, ["write_file", { file_path: "/company/plan.md", content: "holiday" }]);
  const path = "/company";
  const calls = [["ls", { path }], ["glob", { path, pattern: "**/*.md" }], ["grep", {
    path,
    pattern: "holiday",
  }]];
  assert.deepEqual(await runModelStep(threadId, ...calls), [
    "/company/knowledge/\n/company/plan.md\t7 bytes",
    "/company/plan.md\n/company/knowledge/faq.md",
    "/company/plan.md:1:holiday\n/company/knowledge/faq.md:1:holiday",
  ]);
  assert.deepEqual(await getResultLines("ls", { path }), ["/company/knowledge/"]);
  assert.deepEqual(await getResultLines("glob", { path, pattern: "*.md" }), ["Nothing found."]);
  assert.deepEqual(await getResultLines("glob", { pattern: "/company/*/*.md" }), [
    "/company/knowledge/faq.md",
  ]);
  assert.equal(
    await assertToolFails(alice, "write_file", { file_path: path, content: "" }),
    "/company is a directory.",
  );
});

Deno.test("files that a nested mount shadows are not listed", async () => {
  const path = "/minimal";
  assert.deepEqual(await getResultLines("glob", { path, pattern: "**" }), ["/minimal/seen.txt"]);
  assert.deepEqual(await getResultLines("grep", { path, pattern: "needle" }), ["/minimal/seen.txt:1:needle"]);
  assert.deepEqual(await getResultLines("ls", { path: "/minimal/inner" }), ["Nothing found."]);
});

Deno.test("the first plugin keeps a prefix, with a warning for the second", async () => {
  assert.equal(await readFile("/shelf/rules.md"), "1\tBe kind.");
  assert.equal((await server.waitForLog(/route \/shelf\/ is skipped/)).plugin, "late");
});

Deno.test("bad paths and arguments are refused with their cause", async () => {
  const cases = [
    [{ file_path: "/abcd/../team/c.md" }, /must not contain "\.\."/],
    [{ file_path: "/abcd/a\\b" }, /backslashes/],
    [{ file_path: "/abcd/a\nb" }, /control characters/],
    [{ file_path: "/abcd/".padEnd(501, "x") }, /at most 500 characters/],
    [{}, /file_path is required/],
    [{ path: "/abcd/a" }, /Unknown argument "path"\. Use: file_path/],
    [{ file_path: "/abcd/a", limit: 0 }, /limit must be an integer from 1 up/],
  ];
  for (const [args, cause] of cases) assert.match(await assertToolFails(alice, "read_file", args), cause);
  await writeFile("/abcd/".padEnd(500, "x"), "");
  assert.match(
    await assertToolFails(alice, "glob", { path: "/abcd", pattern: "../*" }),
    /must not contain "\.\."/,
  );
  assert.match(
    await assertToolFails(alice, "glob", { path: "/abcd", pattern: "/team/*" }),
    /must be inside \/abcd/,
  );
  assert.match(
    await assertToolFails(alice, "write_file", { file_path: "/abcd/a", content: "x".repeat(256 * KIB) }),
    /256 KiB/,
  );
});

Deno.test("read_file pages by line", async () => {
  await writeFile("/abcd/page.txt", "a\nb\nc\n");
  assert.equal(
    await readFile("/abcd/page.txt", { offset: 1, limit: 1 }),
    "2\tb\n[There is more. Continue with offset 2.]",
  );
  assert.equal(await readFile("/abcd/page.txt", { offset: 2, limit: null }), "3\tc");
  assert.match(
    await assertToolFails(alice, "read_file", { file_path: "/abcd/page.txt", offset: 3 }),
    /the file has 3 lines/,
  );
});

Deno.test("results stay within 64 KiB, and their offsets page through all the results", async () => {
  await writeFile("/abcd/big.txt", `hit ${"é".repeat(100)}\n`.repeat(1000));
  for (
    const [name, args] of [["read_file", { file_path: "/abcd/big.txt" }], ["grep", {
      path: "/abcd/big.txt",
      pattern: "hit",
    }]]
  ) {
    const seen = [];
    for (let offset = 0; offset >= 0;) {
      const page = await assertToolSucceeds(alice, name, { ...args, offset });
      assert.ok(new Blob([page]).size <= 64 * KIB);
      seen.push(...page.split("\n").filter((line) => line.includes("hit")));
      offset = Number(page.match(/Continue with offset (\d+)/)?.[1]);
    }
    assert.deepEqual([seen.length, new Set(seen).size], [1000, 1000]);
  }
});

Deno.test("edit_file needs a unique match unless replace_all is set", async () => {
  for (const file of ["/abcd/edit.txt", "/minimal/edit.txt"]) {
    assert.equal(
      await assertToolFails(alice, "edit_file", createEditArguments(file, "x", "y")),
      "File not found.",
    );
    await writeFile(file, "x.x");
    assert.match(
      await assertToolFails(alice, "edit_file", createEditArguments(file, "x", "y")),
      /occurs 2 times/,
    );
    assert.match(
      await assertToolFails(alice, "edit_file", createEditArguments(file, "z", "y")),
      /not in the file/,
    );
    assert.match(
      await assertToolFails(alice, "edit_file", createEditArguments(file, "", "y")),
      /must not be empty/,
    );
    await assertToolSucceeds(alice, "edit_file", createEditArguments(file, "x", "$`", { replace_all: true }));
    assert.equal(await readFile(file), "1\t$`.$`");
  }
});

Deno.test("parallel edits of one file lose no update", async () => {
  const threadId = await createThread(alice);
  const letters = [..."abcdefgh"];
  for (const file_path of ["/race.txt", "/abcd/race.txt", "/minimal/race.txt", "/disk/race.txt"]) {
    const results = await runModelStep(
      threadId,
      ["write_file", { file_path, content: letters.join("") }],
      ...letters.map((letter) => ["edit_file", createEditArguments(file_path, letter, letter.toUpperCase())]),
    );
    assert.deepEqual(results.filter((text) => !/^(Wrote|Replaced)/.test(text)), []);
    assert.deepEqual(await runModelStep(threadId, ["read_file", { file_path }]), ["1\tABCDEFGH"]);
  }
  await writeFile("/team/race.txt", letters.join(""));
  await Promise.all(
    letters.map((letter, index) =>
      assertToolSucceeds(
        index % 2 ? alice : bob,
        "edit_file",
        createEditArguments("/team/race.txt", letter, "-"),
      )
    ),
  );
  assert.equal(await readFile("/team/race.txt"), "1\t--------");
});

Deno.test("a backend's own edit, glob and grep are used, and cannot name files outside its mount", async () => {
  assert.match(
    await assertToolSucceeds(alice, "edit_file", createEditArguments("/native/a", "x", "y")),
    /Replaced 7 occurrences/,
  );
  assert.deepEqual(await getResultLines("glob", { path: "/native", pattern: "*.md" }), [
    "/native/*.md | |native|",
  ]);
  assert.deepEqual(await getResultLines("grep", { path: "/native", pattern: "x" }), ["/native/index:3:x"]);
  assert.match(await assertToolFails(alice, "delete", { file_path: "/native/a" }), /cannot be deleted/);
});

Deno.test("a search terminates on a cyclic, infinite or invalid listing", async () => {
  assert.deepEqual(await getResultLines("glob", { path: "/odd/cycle", pattern: "**" }), [
    "/odd/cycle/only.txt",
  ]);
  assert.match(
    await assertToolSucceeds(alice, "grep", { path: "/odd/endless", pattern: "x" }),
    /stopped early/,
  );
  assert.match(
    await assertToolSucceeds(alice, "glob", { path: "/odd/garbage", pattern: "*" }),
    /Could not search 1 of/,
  );
  assert.match(await assertToolFails(alice, "ls", { path: "/odd/garbage" }), /invalid answer to ls/);
  assert.match(
    await assertToolFails(alice, "read_file", { file_path: "/odd/garbage/a" }),
    /invalid answer to read/,
  );
});

Deno.test("directoryBackend is refused without a grant, and is read-only without a write grant", async () => {
  await server.waitForLog(/directoryBackend needs .*other.* in the plugin's permissions\.read/);
  assert.ok(!(await getResultLines("ls", {})).includes("/other/"));
  assert.equal(
    await assertToolFails(alice, "write_file", { file_path: "/shelf/a", content: "" }),
    "This directory is read-only.",
  );
  assert.equal(
    await assertToolFails(alice, "delete", { file_path: "/shelf/rules.md" }),
    "This directory is read-only.",
  );
});

Deno.test("directoryBackend does not follow symbolic links", async () => {
  const other = join(tempDirectory, "other");
  await Deno.symlink(other, join(disk, "out"));
  await Deno.symlink(join(other, "canary.txt"), join(disk, "link.txt"));
  await Deno.symlink(join(other, "new.txt"), join(disk, "dangling.txt"));
  for (
    const file_path of ["/disk/out/canary.txt", "/disk/link.txt", "/disk/dangling.txt", "/disk/out/new.txt"]
  ) {
    assert.match(await assertToolFails(alice, "read_file", { file_path }), /^Links/);
    assert.match(await assertToolFails(alice, "write_file", { file_path, content: "x" }), /^Links/);
  }
  assert.deepEqual(await getResultLines("grep", { path: "/disk", pattern: "canary" }), ["Nothing found."]);
  assert.deepEqual([...Deno.readDirSync(other)].map(({ name }) => name), ["canary.txt"]);
  assert.equal(await Deno.readTextFile(join(other, "canary.txt")), "canary");
});

Deno.test("an edit on disk keeps the file's BOM, line ends and mode, and never touches a binary file", async () => {
  const path = join(disk, "windows.txt");
  await Deno.writeTextFile(path, "\ufeffone\r\ntwo\r\n");
  await Deno.chmod(path, 0o775);
  await assertToolSucceeds(alice, "edit_file", createEditArguments("/disk/windows.txt", "one\ntwo", "1\n2"));
  assert.deepEqual(await Deno.readFile(path), new TextEncoder().encode("\ufeff1\r\n2\r\n"));
  assert.equal((await Deno.stat(path)).mode & 0o777, 0o775);
  await Deno.writeFile(join(disk, "photo.jpg"), new Uint8Array([0xff, 0xd8, 0x78]));
  assert.equal(
    await assertToolFails(alice, "edit_file", createEditArguments("/disk/photo.jpg", "x", "y")),
    "The file is not UTF-8 text.",
  );
  await assertToolSucceeds(alice, "delete", { file_path: "/disk/photo.jpg" });
});

Deno.test("a file may hold 4 MiB and a conversation 16 MiB, and a refused change loses nothing", async () => {
  const threadId = await createThread(alice);
  const createLargeFileCalls = (file) => [
    ["write_file", { file_path: file, content: "x".repeat(1024) }],
    ["edit_file", createEditArguments(file, "x", "y".repeat(4 * KIB), { replace_all: true })],
  ];
  const filled = await runModelStep(threadId, ...["/1", "/2", "/3", "/4"].flatMap(createLargeFileCalls));
  assert.equal(filled.filter((text) => text.startsWith("Replaced 1024")).length, 4);
  const [total, single] = await runModelStep(
    threadId,
    ["write_file", { file_path: "/5", content: "x" }],
    [
      "edit_file",
      createEditArguments("/1", "y".repeat(4 * KIB), "y".repeat(4 * KIB + 1), { replace_all: true }),
    ],
  );
  assert.match(total, /may hold 1000 files and 16 MiB of written text in all/);
  assert.equal(single, "A file may hold at most 4 MiB.");
  const [listing] = await runModelStep(threadId, ["ls", {}]);
  assert.deepEqual(listing.match(/^\/\d.*/gm), [1, 2, 3, 4].map((name) => `/${name}\t4194304 bytes`));
});
