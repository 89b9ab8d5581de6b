/**
 * seccomp denies `chmod` by path, because Landlock cannot restrict it. Deno calls it even in `fs.appendFileSync`, so
 * this replaces it with `open`, which Landlock does restrict, and `fchmod`.
 * @module
 */

/** The file type bits of a mode. */
const S_IFMT = 0o170000;

function setModeByDescriptor(path: string | URL, mode: number): void {
  const { closeSync, constants, fchmodSync, openSync } = process.getBuiltinModule("node:fs");
  let descriptor: number;
  try {
    descriptor = openSync(path, constants.O_WRONLY | constants.O_NONBLOCK);
  } catch (error) {
    if ((error as { code?: string }).code !== "EISDIR") throw error;
    descriptor = openSync(path, constants.O_RDONLY);
  }
  try {
    fchmodSync(descriptor, mode);
  } finally {
    closeSync(descriptor);
  }
}

/** Replaces `Deno.chmod` and `Deno.chmodSync`, which the functions of `node:fs` call. */
export function installChmodEmulation(): void {
  const chmodByPath = Deno.chmodSync;
  function chmodSync(path: string | URL, mode: number): void {
    try {
      // Checks the arguments and Deno's write permission.
      chmodByPath(path, mode);
    } catch (error) {
      if (!(error instanceof Deno.errors.PermissionDenied)) throw error;
    }
    // `fs.cp` has already applied such a mode to the file, which may therefore be read-only.
    if ((mode & S_IFMT) === 0) setModeByDescriptor(path, mode);
  }
  Object.defineProperties(Deno, {
    chmodSync: { value: chmodSync },
    chmod: { value: (path: string | URL, mode: number) => Promise.try(chmodSync, path, mode) },
  });
}
