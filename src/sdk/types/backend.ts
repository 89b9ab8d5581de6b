import type { Awaitable, ToolContext } from "./plugin_api.ts";

/**
 * ```ts
 * const readFile = (path: string, { route, store }: BackendContext) => store.get<string>(route + path);
 * ```
 */
export interface BackendContext extends ToolContext {
  /** The prefix under which this backend was registered, such as `/memories/`. */
  readonly route: string;
}

/**
 * ```ts
 * const entry: FileEntry = { path: "/notes/a.md", isDir: false, size: 12 };
 * ```
 */
export interface FileEntry {
  /** Absolute within the route. */
  path: string;
  isDir: boolean;
  size?: number;
}

/**
 * ```ts
 * const match: GrepMatch = { path: "/a.md", line: 1, text: "Prefers tea." };
 * ```
 */
export interface GrepMatch {
  path: string;
  /** Counted from 1. */
  line: number;
  text: string;
}

/**
 * Storage behind a route. Paths are absolute within the route: `/memories/a.md` arrives as `/a.md`.
 * ```ts
 * const files = new Map<string, string>();
 * const backend: Backend = {
 *   ls: () => [...files.keys()].map((path) => ({ path, isDir: false })),
 *   read: (path) => files.get(path),
 *   write: (path, content) => files.set(path, content),
 * };
 * ```
 */
export interface Backend {
  /** The direct children of a directory; none if it is missing. */
  ls(path: string, context: BackendContext): Awaitable<FileEntry[]>;
  /** The whole text, or nothing if the file is missing. */
  read(path: string, context: BackendContext): Awaitable<string | null | undefined>;
  write(path: string, content: string, context: BackendContext): Awaitable<unknown>;
  delete?(path: string, context: BackendContext): Awaitable<unknown>;
  /** Returns the number of replacements. */
  edit?(
    path: string,
    oldString: string,
    newString: string,
    replaceAll: boolean,
    context: BackendContext,
  ): Awaitable<number>;
  glob?(pattern: string, path: string, context: BackendContext): Awaitable<string[]>;
  grep?(text: string, path: string, context: BackendContext): Awaitable<GrepMatch[]>;
}

/**
 * ```ts
 * const operation: typeof FILE_OPERATIONS[number] = "grep";
 * ```
 */
export const FILE_OPERATIONS = ["ls", "read", "write", "delete", "edit", "glob", "grep"] as const;

/**
 * ```ts
 * const requiredOperations: FileOperation[] = ["ls", "read", "write"];
 * ```
 */
export type FileOperation = typeof FILE_OPERATIONS[number];

/**
 * The built-in tools, all of the group `files`.
 * ```ts
 * const toolName: typeof FILE_TOOLS[number] = "read_file";
 * ```
 */
export const FILE_TOOLS = ["ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep"] as const;

/**
 * No route may be one of these, or lie inside one.
 * ```ts
 * const prefix: typeof RESERVED_PREFIXES[number] = "/artifacts/";
 * ```
 */
export const RESERVED_PREFIXES = ["/artifacts/", "/conversation_history/"] as const;
