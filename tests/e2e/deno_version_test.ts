import assert from "node:assert/strict";
import { join } from "node:path";
import { createHome, ROOT } from "../support/server.ts";

/** Runs `entry` in a Deno that reports `version`. */
async function runEntry(entry, version) {
  await using home = await createHome({
    files: {
      "preload.js":
        `Object.defineProperty(Deno, "version", { value: { ...Deno.version, deno: "${version}" } });`,
    },
  });
  const args = [
    "run",
    "--allow-all",
    `--preload=${join(home.path, "preload.js")}`,
    join(ROOT, entry),
    "--version",
  ];
  const { code, stderr } = await new Deno.Command(Deno.execPath(), { args, env: home.env }).output();
  return { code, stderr: new TextDecoder().decode(stderr) };
}

const MINIMUM_VERSION =
  /denoland\/deno:bin-(\S+)/.exec(Deno.readTextFileSync(join(ROOT, "deploy/Dockerfile")))[1];

Deno.test("a Deno older than the image's is refused", async () => {
  const { code, stderr } = await runEntry("main.ts", "2.9.9");
  assert.equal(code, 1);
  assert.match(
    stderr,
    new RegExp(`requires Deno ${MINIMUM_VERSION} or later, but .* is Deno 2.9.9.*deno upgrade`),
  );
});

Deno.test("on an older Deno, the hosted entry needs the one that the build step fetches", async () => {
  const { code, stderr } = await runEntry("deploy/hosted.ts", "2.9.9");
  assert.equal(code, 1);
  assert.match(stderr, new RegExp(`requires Deno ${MINIMUM_VERSION} or later, .*deploy/prepare.ts`));
});

Deno.test("the minimum Deno version and later ones are accepted", async () => {
  for (const version of [MINIMUM_VERSION, `${MINIMUM_VERSION}+abc123`, "2.100.0", "10.0.0"]) {
    assert.equal((await runEntry("main.ts", version)).code, 0, version);
  }
});
