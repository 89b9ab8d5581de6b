/**
 * Sends `signal` to `child` unless it has exited. Testing `child.status` first is a race: `kill` throws as soon as
 * the process is reaped, which is before that promise's callbacks run.
 */
export function signalChild(child, signal = "SIGTERM") {
  try {
    child.kill(signal);
  } catch (error) {
    const hasExited = error instanceof Deno.errors.NotFound || /already terminated/.test(error.message);
    if (!hasExited) throw error;
  }
}

/** Like `signalChild`, for a process that is known only by its `pid`. */
export function signalProcess(pid, signal) {
  signalChild({ kill: () => Deno.kill(pid, signal) }, signal);
}
