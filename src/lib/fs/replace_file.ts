/**
 * Replaces the file at the absolute `path` by renaming a temporary file over it, so that a crash, a full disk or a
 * concurrent reader never sees partial content. `createTemporaryFile` sets the content, mode and owner. On any error
 * the temporary file is removed. Needs no permission outside the directory of `path`.
 */
export async function replaceFile(
  path: string,
  createTemporaryFile: (temporaryPath: string) => Promise<void>,
): Promise<void> {
  // Not derived from the file's name, which may already have the maximum length.
  const temporaryPath = `${path.slice(0, path.lastIndexOf("/"))}/.${crypto.randomUUID()}.tmp`;
  try {
    await createTemporaryFile(temporaryPath);
    await Deno.rename(temporaryPath, path);
  } catch (error) {
    // The temporary file may not have been created. The original error is the one to report.
    await Deno.remove(temporaryPath).catch(() => {});
    throw error;
  }
}
