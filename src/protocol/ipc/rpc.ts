import { getErrorMessage } from "../../lib/errors.ts";
import { Channel } from "./channel.ts";
import type { Frame } from "./frames.ts";
import { PendingRequests } from "../../lib/async/pending_requests.ts";
import type { Transport } from "./transport.ts";

const [REQUEST, RETURN, THROW] = [1, 2, 3];
const decoder = new TextDecoder();

/** Calls the own method `name` of `local`. */
export async function invokeMethod(local: object, name: string, args: unknown[]): Promise<unknown> {
  if (!Object.hasOwn(local, name)) throw new Error(`There is no method "${name}".`);
  return await Reflect.apply(Reflect.get(local, name), local, args);
}

/** Returns an object whose every method is a call of `sendRequest`. */
export function createRemoteProxy<Remote extends object>(
  sendRequest: (name: string, args: unknown[]) => Promise<unknown>,
): Remote {
  // With a `then`, the proxy would be taken for a promise when an async function returns it.
  return new Proxy({} as Remote, {
    get: (_, name: string) => name === "then" ? undefined : (...args: unknown[]) => sendRequest(name, args),
  });
}

/**
 * Serves the own methods of `local` to the other side, and returns a proxy for the other side's. Arguments
 * and results travel as JSON, and an error as its message. Calls reject once the transport has closed.
 */
export function connectRpc<Remote extends object>(
  transport: Transport,
  local: object,
  onClose?: () => void,
): Remote {
  const pending = new PendingRequests<unknown>();
  let closed: Error | undefined;

  async function handleRequest(id: number, name: string, args: unknown[]): Promise<void> {
    try {
      channel.sendFrame(RETURN, id, "", JSON.stringify(await invokeMethod(local, name, args) ?? null));
    } catch (error) {
      channel.sendFrame(THROW, id, "", JSON.stringify(getErrorMessage(error)));
    }
  }

  function onFrame({ kind, id, head, body }: Frame): void {
    const value = JSON.parse(decoder.decode(body));
    if (kind === REQUEST) handleRequest(id, head, value);
    else if (kind === RETURN) pending.take(id)?.resolve(value);
    else pending.take(id)?.reject(new Error(value));
  }

  const channel = new Channel(transport, {
    onFrame,
    onClose() {
      pending.rejectAll(closed = new RpcClosedError("The other process has ended."));
      onClose?.();
    },
  });

  return createRemoteProxy((name, args) =>
    closed
      ? Promise.reject(closed)
      : pending.send((id) => channel.sendFrame(REQUEST, id, name, JSON.stringify(args)))
  );
}

export class RpcClosedError extends Error {}
