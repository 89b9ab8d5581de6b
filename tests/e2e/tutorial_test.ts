import assert from "node:assert/strict";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { readConfigEntry, writeFiles } from "../support/packages.ts";
import { createHome, ROOT, startServer, waitUntil } from "../support/server.ts";

/** The lines of a diff without those that start with `omittedMark`. */
const getDiffSide = (diff, omittedMark) =>
  diff.split("\n").filter((line) => line[0] !== omittedMark).map((line) => line.slice(1)).join("\n");

Deno.test("the tutorial's commands and edits give the results that it shows", async () => {
  await using stack = new AsyncDisposableStack();
  const home = stack.use(await createHome({ env: { PORT: "0" } }));
  await writeFiles(home.root, { "bin/bulkhead": `#!/bin/sh\nexec '${home.argv([]).join("' '")}' "$@"\n` });
  const env = {
    ...home.env,
    PATH: `${home.root}/bin:${join(Deno.execPath(), "..")}:${Deno.env.get("PATH")}`,
  };
  let cwd = home.cwd;
  let dev;

  /** Runs a block as one shell would, which stays in the directory where the block ends. */
  async function runShellBlock(block) {
    const script = `${block.replaceAll("http://127.0.0.1:8000", dev?.url)}\necho; pwd`;
    const { success, stdout, stderr } = await new Deno.Command("sh", { args: ["-ec", script], cwd, env })
      .output();
    const lines = new TextDecoder().decode(stdout).trimEnd().split("\n");
    assert.ok(success, `${block}\n${lines.join("\n")}\n${new TextDecoder().decode(stderr)}`);
    cwd = lines.pop();
    return lines.join("\n");
  }

  const page = await Deno.readTextFile(join(ROOT, "docs/guides/tutorial.md"));
  const blocks = [...page.matchAll(/^```(\w*)\n([^]*?)\n```$/gm)].map(([, kind, text]) => ({ kind, text }));
  assert.ok(blocks.some(({ kind }) => kind === "json"));
  for (const [index, { kind, text }] of blocks.entries()) {
    const next = blocks[index + 1];
    if (kind === "diff") {
      const file = join(cwd, "mod.ts");
      const source = await Deno.readTextFile(file);
      assert.ok(source.includes(getDiffSide(text, "+")), text);
      await Deno.writeTextFile(file, source.replace(getDiffSide(text, "+"), getDiffSide(text, "-")));
    } else if (kind === "sh" && text.startsWith("bulkhead dev")) {
      const homeWithCwd = { spawn: (args, options) => home.spawn(args, { ...options, cwd }) };
      dev = stack.use(await startServer(homeWithCwd, { args: text.split(" ").slice(1) }));
      env.TOKEN = dev.stdout[dev.stdout.findIndex((line) => line.endsWith("token:")) + 1];
    } else if (kind === "sh" && next?.kind === "json") {
      // A call that follows a save may come before the reload.
      await waitUntil(
        async () => isDeepStrictEqual(JSON.parse(await runShellBlock(text)), JSON.parse(next.text)),
        text,
        60_000,
      );
    } else if (kind === "sh") {
      await runShellBlock(text);
    }
  }
  assert.equal((await readConfigEntry(home, "todo")).source, cwd);
  await runShellBlock("deno check && deno lint && deno fmt --check");
});
