/**
 * The files of the conversation in which a tool is called. Outside one, and in middleware and backends, both methods
 * reject. They reject with a `PublicError` for a path that may not be read, and past a limit.
 * ```ts
 * const copyFile = async (files: ToolFiles, path: string) => files.write("copy.bin", await files.read(path));
 * ```
 */
export interface ToolFiles {
  /** `path` must be a string value in the call's arguments. */
  read(path: string): Promise<Uint8Array<ArrayBuffer>>;
  /** Stores a new file of up to 25 MB under `/artifacts/`, and resolves to its path. A name in use gets a number. */
  write(name: string, bytes: Uint8Array | ArrayBuffer | string): Promise<string>;
}
