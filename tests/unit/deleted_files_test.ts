import assert from "node:assert/strict";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { measureDeletedFiles } from "../../src/launcher/processes/deleted_files.ts";
import { listThreadDirectories } from "../../src/launcher/processes/group_counters.ts";

const SIZE = 100_000;
const ignore = Deno.build.os !== "linux";

Deno.test(
  "an open file counts once, and only if it was deleted from under the paths",
  { ignore },
  async () => {
    using directory = mkdtempDisposableSync(join(tmpdir(), "bulkhead-quota-"));
    const path = join(directory.path, "file");
    Deno.writeFileSync(path, new Uint8Array(SIZE));
    using _first = Deno.openSync(path);
    using _second = Deno.openSync(path);
    const measureUnder = (root) => measureDeletedFiles(listThreadDirectories([Deno.pid]), [root]);
    assert.equal(await measureUnder(directory.path), 0);
    Deno.removeSync(path);
    assert.equal(await measureUnder(directory.path), SIZE);
    assert.equal(await measureUnder(join(directory.path, "other")), 0);
  },
);
