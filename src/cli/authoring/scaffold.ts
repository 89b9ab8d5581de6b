/** Writes a new plugin from `plugins/template/`. */
import { basename, dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import bulkhead from "../../../deno.json" with { type: "json" };
import { INSTALL_ROOT } from "../../launcher/config/paths.ts";
import { listDirectory } from "../../lib/fs/directories.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { runProgram } from "../run_program.ts";

const TEMPLATE_DIRECTORY = join(INSTALL_ROOT, "plugins/template");
/** The template's own name, which the new plugin's replaces. */
const PLACEHOLDER = "my-plugin";
/** Valid as a namespace, a browser module name and a plugin name. */
const NAME_PATTERN = /^[a-z][a-z0-9-]{0,63}$/;
const SDK_DIRECTORY = "bulkhead_sdk";

interface ModuleGraph {
  modules: { specifier: string; dependencies?: { specifier: string }[] }[];
}

/**
 * Bulkhead is on no registry, and a path to this installation would work on no other machine. So the plugin gets
 * its own copy of the SDK's sources, for types and tests; a sandbox never uses it. Returns the `deno.json`
 * keys that map to it.
 */
async function copySdk(directory: string) {
  const imports: Record<string, string> = {};
  const libraries: Record<string, string> = {};
  for (const [subpath, entry] of Object.entries(bulkhead.exports)) {
    imports[join(bulkhead.name, subpath)] = `./${join(SDK_DIRECTORY, relative("src", entry))}`;
    const output = await runProgram(Deno.execPath(), {
      args: ["info", "--json", "--frozen", entry],
      cwd: INSTALL_ROOT,
      errorPrefix: "Could not list the SDK's files",
    });
    const graph: ModuleGraph = JSON.parse(output);
    for (const { specifier, dependencies = [] } of graph.modules) {
      if (!specifier.startsWith("file:")) continue;
      const destination = join(
        directory,
        SDK_DIRECTORY,
        relative(join(INSTALL_ROOT, "src"), fileURLToPath(specifier)),
      );
      await Deno.mkdir(dirname(destination), { recursive: true });
      // Not `copyFile`, which would keep the mode of a read-only installation.
      await Deno.writeFile(destination, await Deno.readFile(new URL(specifier)));
      for (const [name, target] of Object.entries(bulkhead.imports)) {
        if (dependencies.some((dependency) => `${dependency.specifier}/`.startsWith(`${name}/`))) {
          libraries[name] = target;
        }
      }
    }
  }
  // Under `scopes` they are not dependencies of the plugin, so an install does not fetch them.
  return { imports, scopes: { [`./${SDK_DIRECTORY}/`]: libraries } };
}

export async function scaffoldPlugin(directory: string): Promise<void> {
  const name = basename(directory);
  if (!NAME_PATTERN.test(name)) {
    throw new Error(
      `"${name}" cannot be a plugin's name: use up to 64 of a-z, 0-9 and "-", starting with a letter.`,
    );
  }
  if (statPath(directory)?.isFile || listDirectory(directory).length > 0) {
    throw new Error(`${directory} exists, and is not an empty directory.`);
  }
  const settings = {
    ...await copySdk(directory),
    compilerOptions: { lib: bulkhead.compilerOptions.lib },
    nodeModulesDir: "none",
    fmt: bulkhead.fmt,
    exclude: [`${SDK_DIRECTORY}/`],
  };
  await Deno.writeTextFile(join(directory, "deno.json"), `${JSON.stringify(settings, null, 2)}\n`);
  for (const file of listDirectory(TEMPLATE_DIRECTORY)) {
    const text = await Deno.readTextFile(join(TEMPLATE_DIRECTORY, file.name));
    await Deno.writeTextFile(join(directory, file.name), text.replaceAll(PLACEHOLDER, name));
  }
}
