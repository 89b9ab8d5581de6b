/** Bundles the sandbox runtime and the web workspace, once for each version of their sources. */
import { dirname, join } from "node:path";
import type { HostEnvironment } from "../../launcher/policy/host_environment.ts";
import type { Bundle, BundleKind } from "../../launcher/launch.ts";
import { createDirectoryAtomically } from "../../lib/fs/atomic_write.ts";
import { createPrivateDirectory } from "../../lib/fs/directories.ts";
import { lockDirectory, removeUnusedDirectories } from "../../lib/fs/directory_lock.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { BUNDLE_TARGETS, INPUTS_FILE, resolveBundle, runDenoTool } from "./bundle_targets.ts";

const UNUSED_BUILD_MS = 60 * 60 * 1000;

/** Builds the bundle unless it is cached. It is not evicted until the result is disposed of. */
export async function ensureBundle(host: HostEnvironment, kind: BundleKind): Promise<Bundle> {
  const { directory, inputs } = await resolveBundle(host, kind);
  if (!statPath(directory)) {
    const buildsDirectory = dirname(directory);
    await createPrivateDirectory(buildsDirectory);
    // One build at a time: concurrent starts share the result, and Deno downloads its bundler once.
    using buildLock = await Deno.open(buildsDirectory);
    await buildLock.lock(true);
    await createDirectoryAtomically(directory, buildsDirectory, async (outputDirectory) => {
      for (const target of BUNDLE_TARGETS[kind]) {
        const args = target.map((arg) => arg.replace("{}", () => outputDirectory));
        await runDenoTool(host, ["bundle", ...args], `Cannot build ${target[0]}`);
      }
      // Otherwise a package.json in an ancestor directory could declare these files CommonJS.
      await Deno.writeTextFile(join(outputDirectory, "package.json"), `{ "type": "module" }\n`);
      await Deno.writeTextFile(join(outputDirectory, INPUTS_FILE), inputs.join("\n"));
      await removeUnusedDirectories(buildsDirectory, UNUSED_BUILD_MS);
    });
  }
  const lock = lockDirectory(directory);
  return { directory, [Symbol.dispose]: () => lock[Symbol.dispose]() };
}
