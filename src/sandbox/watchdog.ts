/**
 * The entry of a sandbox process, whose Worker (`worker.ts`) runs the plugin. The launcher bundles both.
 *
 * This is the main thread. No plugin code runs on it, so it stays responsive while the Worker spins. It ends
 * the process when a call passes the memory cap, when the Worker fails, and when the launcher has exited. It also
 * recalls the calls that wait behind a blocked Worker.
 */
import { MIB } from "../lib/units.ts";
import { EXIT_MEMORY, type SandboxTicket } from "../protocol/ipc/control.ts";
import { getWatchdogSecret } from "../protocol/ipc/messages.ts";
import { createCallCursor, serveRecalls } from "./call_cursor.ts";

/** A loop allocates some 30 MB in this time. Used while the plugin loads and while calls run. */
const BUSY_POLL_MS = 20;

// A plugin may signal its own process, and at this signal Deno opens a debugger on this thread. No flag stops that.
Deno.addSignalListener("SIGUSR1", () => Deno.exit(1));

const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
worker.onerror = () => Deno.exit(1);

/** The launcher enforces the same cap from outside. This poll cannot be delayed by the launcher's other work. */
function watchMemory(capBytes: number): void {
  let timer: ReturnType<typeof setInterval> | undefined;
  function checkMemory(): void {
    if (Deno.memoryUsage().rss > capBytes) Deno.exit(EXIT_MEMORY);
  }
  function setBusy(isBusy: boolean): void {
    clearInterval(timer);
    checkMemory();
    if (isBusy) timer = setInterval(checkMemory, BUSY_POLL_MS);
  }
  // The plugin can post messages too, which leaves it with the launcher's poll.
  worker.onmessage = ({ data }) => setBusy(data === true);
  setBusy(true);
}

let line = "";
for await (const text of Deno.stdin.readable.pipeThrough(new TextDecoderStream())) {
  line += text;
  if (!line.endsWith("\n")) continue;
  const ticket: SandboxTicket = JSON.parse(line);
  watchMemory(ticket.memoryMb * MIB);
  const cursor = createCallCursor();
  // Before the Worker has its ticket, because it revokes the permission to connect for both threads.
  const connection = await Deno.connect({ transport: "unix", path: ticket.socket });
  serveRecalls(connection, getWatchdogSecret(ticket.secret), cursor);
  worker.postMessage({ ...ticket, cursor });
}
Deno.exit(0);
