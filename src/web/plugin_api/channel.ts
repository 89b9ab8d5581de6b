/** Two-way calls over a `MessagePort`. Messages are JSON text, whose size is known before it is parsed. */
import { PendingRequests } from "../../lib/async/pending_requests.ts";
import { assertCondition, getErrorMessage } from "../../lib/errors.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";

type Signature<Method> = Method extends (...args: infer Args) => infer Result ? [Args, Awaited<Result>]
  : never;

export type Call<Api> = <Name extends keyof Api & string>(
  method: Name,
  ...args: Signature<Api[Name]>[0]
) => Promise<Signature<Api[Name]>[1]>;

interface ChannelOptions {
  /** Closes the channel and rejects the pending calls. */
  signal?: AbortSignal;
  /** Called before each message is parsed. Throws to reject it. */
  checkMessage?(text: string): void;
  onViolation(error: unknown): void;
}

const MAX_ERROR_LENGTH = 1000;

/** Serves the own methods of `local`, and returns a function that calls the other end's. */
export function connectChannel<Remote>(
  port: MessagePort,
  local: object,
  options: ChannelOptions,
): Call<Remote> {
  const { signal, checkMessage, onViolation } = options;
  const methods = new Map(Object.entries(local));
  const pendingCalls = new PendingRequests<unknown>();
  const postMessage = (...message: unknown[]) => port.postMessage(JSON.stringify(message));

  async function handleCall(id: unknown, method: unknown, args: unknown[]) {
    try {
      const handler = typeof method === "string" && methods.get(method);
      assertCondition(handler, `The method ${JSON.stringify(method)} is not available here.`);
      postMessage("return", id, await handler(...args));
    } catch (error) {
      postMessage(
        "throw",
        id,
        truncateCodePoints(getErrorMessage(error), MAX_ERROR_LENGTH),
        (error as { status?: unknown })?.status,
      );
    }
  }

  function handleMessage(data: unknown) {
    assertCondition(typeof data === "string", `A message must be a string, not ${typeof data}.`);
    checkMessage?.(data);
    const message = JSON.parse(data);
    assertCondition(
      Array.isArray(message) && typeof message[1] === "number",
      "A message must be an array with an id.",
    );
    const [kind, id, first, second] = message;
    if (kind === "call" && Array.isArray(second)) return void handleCall(id, first, second);
    const isReply = kind === "return" || (kind === "throw" && typeof first === "string");
    const call = isReply && pendingCalls.take(id);
    assertCondition(call, `Message ${id} must be a call, or the reply to a pending call.`);
    if (kind === "return") call.resolve(first);
    else call.reject(Object.assign(new Error(first), { status: second }));
  }

  port.onmessage = ({ data }) => {
    try {
      handleMessage(data);
    } catch (error) {
      onViolation(error);
    }
  };
  signal?.addEventListener("abort", () => {
    port.onmessage = null;
    port.close();
    pendingCalls.rejectAll(signal.reason);
  });

  return async (method, ...args) => {
    signal?.throwIfAborted();
    return await pendingCalls.send((id) => postMessage("call", id, method, args)) as never;
  };
}
