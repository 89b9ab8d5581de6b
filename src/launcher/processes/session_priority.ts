import type { Clock, Timer } from "../../lib/async/clock.ts";

const SESSION_NICE_VALUE = 5;
/** Linux accepts one change in this time from all unprivileged processes together. */
const RETRY_DELAY_MS = 100;

/**
 * Lowers the CPU priority of the session that `pid` leads. Under autogroup scheduling, a process's own nice value
 * counts only within its session. Dispose of the result when the process exits.
 */
export function lowerSessionPriority(pid: number, clock: Clock): Disposable {
  let timer: Timer | undefined;
  function writeNiceValue(): void {
    try {
      Deno.writeTextFileSync(`/proc/${pid}/autogroup`, `${SESSION_NICE_VALUE}`, { create: false });
    } catch (error) {
      // Any other error means that the process has exited, or that the system has no autogroups.
      if (error instanceof Deno.errors.WouldBlock) timer = clock.setTimeout(writeNiceValue, RETRY_DELAY_MS);
    }
  }
  writeNiceValue();
  return { [Symbol.dispose]: () => timer?.cancel() };
}
