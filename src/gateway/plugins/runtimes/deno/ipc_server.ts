import { SYSTEM_CLOCK, waitForDelay } from "../../../../lib/async/clock.ts";
import { Channel } from "../../../../protocol/ipc/channel.ts";
import { decodeMessage } from "../../../../protocol/ipc/decode_message.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import { getWatchdogSecret } from "../../../../protocol/ipc/messages.ts";

/** Enough for the secret. A connection gets the full frame size only after it has authenticated. */
const MAX_HELLO_BYTES = 256;
const HELLO_TIMEOUT_MS = 30_000;

/** The Unix socket on which sandboxes connect and authenticate. */
export interface IpcServer extends Disposable {
  /**
   * Allocates an instance number and a one-time secret, which is valid until the result is disposed of. Each
   * callback gets the channel of one of the sandbox's two threads, and must set its handlers.
   */
  expectSandbox(
    onWorker: (channel: Channel) => void,
    onWatchdog: (channel: Channel) => void,
  ): Disposable & { instance: number; secret: string };
}

export function listenForSandboxes(path: string): IpcServer {
  const listener = Deno.listen({ transport: "unix", path });
  const expected = new Map<string, (channel: Channel) => void>();
  let lastInstance = 0;

  function authenticateConnection(connection: Deno.Conn): void {
    const timer = setTimeout(() => channel.close(), HELLO_TIMEOUT_MS);
    const channel: Channel = new Channel(connection, {
      onFrame(frame) {
        const message = decodeMessage(frame);
        const onConnect = message.type === "hello" && expected.get(message.secret);
        if (!onConnect) throw new ProtocolError('Expected a "hello" message with a valid secret');
        clearTimeout(timer);
        expected.delete(message.secret);
        onConnect(channel);
      },
      onClose: () => clearTimeout(timer),
    }, MAX_HELLO_BYTES);
  }

  (async () => {
    while (true) {
      try {
        authenticateConnection(await listener.accept());
      } catch (error) {
        if (error instanceof Deno.errors.BadResource || error instanceof Deno.errors.Interrupted) return;
        // Out of file descriptors, most likely. The sandbox stays in the backlog until there is one.
        await waitForDelay(SYSTEM_CLOCK, 100);
      }
    }
  })();

  return {
    expectSandbox(onWorker, onWatchdog) {
      const secret = crypto.getRandomValues(new Uint8Array(32)).toHex();
      expected.set(secret, onWorker).set(getWatchdogSecret(secret), onWatchdog);
      return {
        instance: ++lastInstance,
        secret,
        [Symbol.dispose]() {
          expected.delete(secret);
          expected.delete(getWatchdogSecret(secret));
        },
      };
    },
    [Symbol.dispose]: () => listener.close(),
  };
}
