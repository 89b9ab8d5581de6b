/**
 * The model's file tools, over one tree of plugins' mounts and the thread's own files. The tools run in the gateway,
 * and a mount's backend in its plugin's sandbox.
 */
import { PublicError } from "../../sdk/errors.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import type { Authorize } from "../authorization/authorize.ts";
import type { CallContext, Catalog } from "../plugins/catalog.ts";
import type { Database } from "../../storage/database.ts";
import type { AssembledTool, WarningLogger } from "../tools/assemble_tools.ts";
import { canonicalizeArguments, parseArguments, toInputSchema } from "./parameters.ts";
import { isWithinDirectory } from "./paths.ts";
import { FILE_TOOL_DEFINITIONS } from "./tool_definitions.ts";
import { collectMounts, openTree } from "./tree.ts";
import { createKeyedMutex } from "../../lib/async/keyed_mutex.ts";

/** Returns a function that builds the file tools for a catalog's mounts. */
export function createFileTools(
  db: Database,
  authorize: Authorize,
): (catalog: Catalog, warn: WarningLogger) => AssembledTool[] {
  const acquireLock = createKeyedMutex();
  return (catalog, warn) => {
    const mounts = collectMounts(catalog, warn);
    const listMounts = (principal: Principal) =>
      mounts.filter(({ plugin }) =>
        plugin === undefined || authorize(principal, "list", { kind: "plugin", name: plugin })
      );
    /** Records a denial if `path` is in a mount that the caller may not use. */
    function recordDenial({ principal, requestId }: CallContext, path: unknown): void {
      const name = typeof path === "string" &&
        mounts.find(({ prefix }) => isWithinDirectory(path, prefix))?.plugin;
      if (name) authorize(principal, "use", { kind: "plugin", name }, requestId);
    }
    /** The description is the only place where the model learns that the mounts exist. */
    function describeMounts(principal: Principal): string {
      const prefixes = listMounts(principal).filter(({ isReadOnly }) => !isReadOnly).map(({ prefix }) =>
        prefix
      ).sort();
      return prefixes.length === 0
        ? ""
        : ` These directories outlast the conversation: ${prefixes.join(" ")}`;
    }
    return FILE_TOOL_DEFINITIONS.map(({ name, description, parameters, readOnly, run }) => ({
      info: {
        name,
        description,
        inputSchema: toInputSchema(parameters),
        group: "files",
        readOnly,
        needsApproval: false,
        plugin: null,
      },
      enabled: true,
      getDescription: name === "ls" || name === "write_file"
        ? (principal) => description + describeMounts(principal)
        : undefined,
      canonicalizeArguments: (args) => canonicalizeArguments(parameters, args),
      async runTool(args, context) {
        try {
          const tree = openTree(db, listMounts(context.principal), acquireLock, context);
          const parsedArgs = parseArguments(parameters, args);
          recordDenial(context, parsedArgs.file_path ?? parsedArgs.path);
          return { content: await run(parsedArgs, tree), isError: false };
        } catch (error) {
          if (error instanceof PublicError) return { content: error.message, isError: true };
          throw error;
        }
      },
    }));
  };
}
