import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { resolveRealPath } from "../../src/lib/fs/paths.ts";
import { assertProperty } from "../support/property.ts";

const arbitraryPath = (...names) =>
  fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 4 }).map((all) => all.join("/"));
const plainPath = arbitraryPath("a", "b", "c");
const pathWithDots = arbitraryPath("a", "b", "c", ".", "..");

Deno.test("a path is resolved to the file that writing to it creates, through any links", () =>
  assertProperty(fc.asyncProperty(
    fc.array(plainPath, { maxLength: 6 }),
    fc.array(fc.tuple(plainPath, pathWithDots, fc.boolean()), { maxLength: 6 }),
    pathWithDots,
    async (directories, links, path) => {
      const tempDirectory = await Deno.realPath(await Deno.makeTempDir());
      // Deeper than any chain of ".." can climb.
      const root = join(tempDirectory, "_/".repeat(40));
      try {
        Deno.mkdirSync(root, { recursive: true });
        for (const directory of directories) Deno.mkdirSync(join(root, directory), { recursive: true });
        for (const [linkPath, target, isAbsolute] of links) {
          const link = join(root, linkPath);
          await Deno.mkdir(dirname(link), { recursive: true })
            .then(() => Deno.symlink(isAbsolute ? root + target : target, link)).catch(() => {});
        }
        const predicted = resolveRealPath(root + path);
        assert.ok(predicted.startsWith(tempDirectory), predicted);
        // Compare with the kernel's result whenever it can resolve the path.
        await Deno.writeTextFile(root + path, "").catch(() => {});
        assert.equal(predicted, await Deno.realPath(root + path).catch(() => predicted));
      } finally {
        await Deno.remove(tempDirectory, { recursive: true });
      }
    },
  )));
