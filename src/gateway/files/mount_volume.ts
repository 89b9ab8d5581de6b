/** A plugin's backend as a volume. Nothing that it returns is trusted. */
import * as z from "zod";
import type { FileOperation } from "../../sdk/types/backend.ts";
import { PublicError } from "../../sdk/errors.ts";
import { toToolErrorText } from "../../protocol/failure_text.ts";
import { parseJson } from "../../lib/json/parse.ts";
import type { RouteInfo } from "../../protocol/registration/types.ts";
import type { CallContext, Plugin } from "../plugins/catalog.ts";
import { parsePath } from "./paths.ts";
import { MAX_CONCURRENT_CALLS, type Volume } from "./volume.ts";

const COUNT = z.int().min(0);
const ENTRIES = z.array(
  z.object({
    path: z.string(),
    isDir: z.boolean(),
    size: COUNT.nullish().transform((size) => size ?? undefined),
  }),
);
const MATCHES = z.array(z.object({ path: z.string(), line: COUNT, text: z.string() }));
const PATHS = z.array(z.string().transform((path) => ({ path })));
const CONTENT = z.string().nullable();
const IGNORED = z.unknown().transform(() => {});

export function createMountVolume(
  plugin: Plugin,
  { prefix, operations }: RouteInfo,
  context: CallContext,
): Volume {
  async function callBackend<Result>(name: FileOperation, args: unknown[], schema: z.ZodType<Result>) {
    const outcome = await plugin.call({ kind: "file", owner: prefix, name }, JSON.stringify(args), context);
    if (!outcome.ok) throw new PublicError(toToolErrorText(outcome.failure));
    try {
      return schema.parse(parseJson(outcome.json));
    } catch {
      throw new PublicError(`The backend of ${prefix} gave an invalid answer to ${name}.`);
    }
  }

  const toBackendPath = (path: string) => path.slice(prefix.length - 1) || "/";

  /** Omits invalid paths, such as one that leaves the mount through `..`. */
  const toVirtualPaths = <Item extends { path: string }>(items: Item[]) =>
    items.flatMap((item) => {
      const parsed = parsePath(prefix + item.path.replace(/^\//, ""));
      return "path" in parsed ? [{ ...item, path: parsed.path }] : [];
    });

  const volume: Volume = {
    // A fraction of `limits.concurrency`, so that a search is not rejected as busy and does not starve other calls.
    maxConcurrentCalls: Math.min(MAX_CONCURRENT_CALLS, Math.ceil(plugin.spec.limits.concurrency / 64)),
    ls: async (directory) => toVirtualPaths(await callBackend("ls", [toBackendPath(directory)], ENTRIES)),
    read: (path) => callBackend("read", [toBackendPath(path)], CONTENT),
    write: (path, content) => callBackend("write", [toBackendPath(path), content], IGNORED),
  };
  if (operations.includes("delete")) {
    volume.delete = (path) => callBackend("delete", [toBackendPath(path)], IGNORED);
  }
  if (operations.includes("edit")) {
    volume.edit = (path, ...rest) => callBackend("edit", [toBackendPath(path), ...rest], COUNT);
  }
  if (operations.includes("glob")) {
    volume.glob = async (pattern, directory) =>
      toVirtualPaths(await callBackend("glob", [pattern, toBackendPath(directory)], PATHS)).map(({ path }) =>
        path
      );
  }
  if (operations.includes("grep")) {
    volume.grep = async (text, path) =>
      toVirtualPaths(await callBackend("grep", [text, toBackendPath(path)], MATCHES));
  }
  return volume;
}
