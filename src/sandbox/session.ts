import process from "node:process";
import { createKeyedMutex } from "../lib/async/keyed_mutex.ts";
import { formatErrorWithCause } from "../lib/errors.ts";
import { InFlightMap } from "../lib/in_flight_map.ts";
import { isWithinByteLimit, truncateCodePoints } from "../lib/text/length.ts";
import { Channel } from "../protocol/ipc/channel.ts";
import type { Frame } from "../protocol/ipc/frames.ts";
import {
  type CallHead,
  CONTENT_RESULT_HEAD,
  type LoadRequest,
  MAX_ERROR_LENGTH,
  ToGateway,
  ToSandbox,
} from "../protocol/ipc/messages.ts";
import type { Transport } from "../protocol/ipc/transport.ts";
import { MAX_FRAME_BYTES } from "../protocol/limits.ts";
import { stripNpmPathPadding } from "../protocol/npm_path_padding.ts";
import { type CallCursor, createCallClaimer } from "./call_cursor.ts";
import { GatewayRequests } from "./gateway_requests.ts";
import { getHandlerKey, invokeHandler } from "./host/handlers.ts";
import { Installation } from "./host/installation.ts";
import { loadPlugin } from "./load_plugin.ts";
import { RunningCall } from "./running_call.ts";

const IDLE_AFTER_MS = 1000;
/** With at most this many calls running, a frame starts no batch, so a handler that then blocks cannot delay it. */
const MAX_CALLS_WITHOUT_BATCH = 3;

/** Returns the message and the stack of `thrown`, separated by a NUL. */
function serializeError(thrown: unknown): string {
  try {
    const texts = thrown instanceof Error
      ? [`${thrown.name}: ${formatErrorWithCause(thrown)}`, thrown.stack ?? ""]
      : [Deno.inspect(thrown, { depth: 1 })];
    return texts.map((text) =>
      truncateCodePoints(stripNpmPathPadding(text), MAX_ERROR_LENGTH).replaceAll("\0", "")
    ).join("\0");
  } catch {
    return "The plugin threw a value that has no text.";
  }
}

/** Answers the gateway's frames until the channel closes. `onBusy` is called when the sandbox becomes busy or idle. */
export function serveGateway(
  transport: Transport,
  secret: string,
  cursor: CallCursor,
  onBusy: (busy: boolean) => void,
): void {
  // When the channel closes, the gateway has the launcher kill this process.
  const channel = new Channel(transport, {
    onFrame,
    onClose() {},
    // The results of calls that arrived together share one write.
    shouldFlush: (joinsBatch) => runningCalls.size <= (joinsBatch ? 0 : MAX_CALLS_WITHOUT_BATCH),
  });
  const requests = new GatewayRequests(channel);
  const acquireLock = createKeyedMutex();
  const runningCalls = new InFlightMap<number, RunningCall>();
  let installation: Installation;
  const claimCall = createCallClaimer(cursor);
  let timeoutMs: number;
  let hasSharedStore: boolean;
  let idleTimer: ReturnType<typeof setInterval> | undefined;

  function markBusy(): void {
    onBusy(true);
    idleTimer = setInterval(() => {
      if (runningCalls.size > 0) return;
      clearInterval(idleTimer);
      idleTimer = undefined;
      onBusy(false);
    }, IDLE_AFTER_MS);
    // Otherwise it would be reported as a timer of the plugin.
    Deno.unrefTimer(idleTimer);
  }

  async function handleLoad(request: LoadRequest): Promise<void> {
    installation = new Installation({
      ...request,
      onMiddlewareDenied: () => channel.sendFrame(ToGateway.middlewareDenied),
    });
    timeoutMs = request.timeoutSeconds * 1000;
    hasSharedStore = request.hasSharedStore;
    try {
      await loadPlugin(request, installation);
      const assets = installation.finish((added) =>
        channel.sendFrame(ToGateway.registered, 0, "", JSON.stringify(added))
      );
      channel.sendFrame(ToGateway.loaded, 0, "", JSON.stringify(installation.registration));
      if (request.sendAssets) {
        for (const asset of assets) channel.sendFrame(ToGateway.asset, 0, "", asset);
      }
    } catch (error) {
      channel.sendFrame(ToGateway.loadFailed, 0, "", serializeError(error));
    }
    markBusy();
  }

  async function handleCall(id: number, head: CallHead, input: Uint8Array): Promise<void> {
    if (idleTimer === undefined) markBusy();
    const call = new RunningCall(id, head, requests, acquireLock, hasSharedStore);
    runningCalls.set(id, call);
    const result = await invokeHandler(
      installation.handlers.get(getHandlerKey(head[0], head[1], head[2])),
      input,
      call,
    );
    call.isSettled = true;
    runningCalls.delete(id);
    if (typeof result !== "string" && "failure" in result) {
      const { failure, thrown } = result;
      const text = "message" in failure
        ? truncateCodePoints(failure.message, MAX_ERROR_LENGTH)
        : serializeError(thrown);
      channel.sendFrame(ToGateway.result, id, failure.kind, text);
      return;
    }
    const resultHead = typeof result === "string" ? "" : CONTENT_RESULT_HEAD;
    const json = typeof result === "string" ? result : result.contentJson;
    if (isWithinByteLimit(json, MAX_FRAME_BYTES - resultHead.length)) {
      channel.sendFrame(ToGateway.result, id, resultHead, json);
    } else channel.sendFrame(ToGateway.result, id, "result_too_large");
  }

  async function handleShutdown(): Promise<void> {
    await installation.shutDown(timeoutMs, (error) => console.error("A shutdown callback failed:", error));
    channel.sendFrame(ToGateway.stopped);
  }

  function handlePing(): void {
    // A running handler's timers cannot be distinguished from background ones.
    const holdsTimer = runningCalls.size > 0 ? "" : `${process.getActiveResourcesInfo().includes("Timeout")}`;
    channel.sendFrame(ToGateway.pong, 0, holdsTimer);
  }

  function onFrame(frame: Frame): unknown {
    switch (frame.kind) {
      case ToSandbox.call:
        return claimCall(frame.id) && handleCall(frame.id, JSON.parse(frame.head), frame.body);
      case ToSandbox.answer:
        return requests.handleAnswer(frame);
      case ToSandbox.abort:
        return runningCalls.get(frame.id)?.abort(frame.head === "timeout");
      case ToSandbox.ping:
        return handlePing();
      case ToSandbox.load:
        return handleLoad(JSON.parse(new TextDecoder().decode(frame.body)));
      case ToSandbox.shutdown:
        return handleShutdown();
    }
  }

  channel.sendFrame(ToGateway.hello, 0, secret);
}
