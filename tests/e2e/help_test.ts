import assert from "node:assert/strict";
import manifest from "../../deno.json" with { type: "json" };
import { createHome } from "../support/server.ts";

/** `tests/unit/command_help_test.ts` covers every command. */
Deno.test("a subcommand prints its help, and does nothing else", async () => {
  await using home = await createHome();
  const help = await home.run(["users", "add", "-h"]);
  assert.match(help, /^Usage: bulkhead users add \[options\]/);
  assert.equal(await home.run(["help", "users", "add"]), help);
  await assert.rejects(Deno.stat(`${home.path}/config.yaml`), Deno.errors.NotFound);
});

Deno.test("a missing or unknown command fails on standard error", async () => {
  await using home = await createHome();
  for (
    const [args, message] of [[[], /^Usage: bulkhead /], [["users"], /^Usage: bulkhead users /], [
      ["\x1b[2J"],
      /'\\u001b\[2J'/,
    ]]
  ) {
    const { code, stdout, stderr } = await home.cli(args);
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, message);
  }
});

Deno.test("--version prints the version", async () => {
  await using home = await createHome();
  assert.equal(await home.run(["--version"]), manifest.version);
});

Deno.test("--config is accepted at every position, even with a command's name as its value", async () => {
  await using home = await createHome();
  await Deno.writeTextFile(`${home.cwd}/serve`, "plugins: [");
  for (const index of [0, 1, 2]) {
    const { code, stderr } = await home.cli(["users", "list"].toSpliced(index, 0, "--config", "serve"));
    assert.equal(code, 1);
    assert.match(stderr, /serve:1/);
  }
});
