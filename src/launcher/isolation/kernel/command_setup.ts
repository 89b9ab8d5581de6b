/** The part of the confinement step that gives a `command` server its standard streams and its environment. */
import type { ServerLaunch } from "../../../protocol/mcp_server.ts";
import { checkResult, encodeCString, libc } from "./libc.ts";

/** The one line of JSON that the launcher writes to the step's input. */
export interface CommandTicket extends ServerLaunch {
  socket: string;
  /** The Base64 frames that authenticate the connections for standard input and standard output. */
  greetings: [input: string, output: string];
}

const [AF_UNIX, SOCK_STREAM] = [1, 1];
const LINE_FEED = 0x0a;

function readTicket(): CommandTicket {
  const chunk = new Uint8Array(65_536);
  const decoder = new TextDecoder();
  let line = "";
  for (let count; (count = Deno.stdin.readSync(chunk)) !== null;) {
    line += decoder.decode(chunk.subarray(0, count), { stream: true });
    if (chunk[count - 1] === LINE_FEED) break;
  }
  return JSON.parse(line);
}

/** Replaces `descriptor` with a connection to the gateway. */
function connectDescriptor(descriptor: number, path: string, greeting: Uint8Array<ArrayBuffer>): void {
  const socket = checkResult("socket", libc.socket(AF_UNIX, SOCK_STREAM, 0));
  const address = Uint8Array.of(AF_UNIX, 0, ...encodeCString(path));
  checkResult(`connect ${path}`, libc.connect(socket, address, address.length));
  checkResult("write", libc.write(socket, greeting, BigInt(greeting.length)));
  // The gateway acknowledges with one byte, after which the connection carries no frames.
  if (libc.read(socket, new Uint8Array(1), 1n) !== 1) throw new Error("the gateway refused the connection");
  checkResult("dup2", libc.dup2(socket, descriptor));
  libc.close(socket);
}

/** Returns the program and its arguments. The step's own Deno has already started, so `env` cannot affect it. */
export function prepareCommand(): string[] {
  const { socket, greetings, program, args, env, cwd } = readTicket();
  greetings.forEach((greeting, descriptor) =>
    connectDescriptor(descriptor, socket, Uint8Array.fromBase64(greeting))
  );
  checkResult(`chdir ${cwd}`, libc.chdir(encodeCString(cwd)));
  checkResult("clearenv", libc.clearenv());
  for (const [name, value] of Object.entries(env)) {
    checkResult("setenv", libc.setenv(encodeCString(name), encodeCString(value), 1));
  }
  return [program, ...args];
}
