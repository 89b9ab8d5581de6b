import assert from "node:assert/strict";
import { SandboxProcess } from "../../src/gateway/plugins/runtimes/deno/sandbox_process.ts";
import { ToGateway, ToSandbox } from "../../src/protocol/ipc/messages.ts";
import { EMPTY_REGISTRATION } from "../../src/protocol/registration/registration_rules.ts";
import { startMemoryPlugin } from "../support/memory_runtime.ts";

/** A `SandboxProcess` whose peer loads and answers pings, but never completes a call. */
function createYieldingSandbox(options, clock) {
  const exit = Promise.withResolvers();
  let handlers;
  const sendReply = (kind, text = "") =>
    queueMicrotask(() => handlers.onFrame({ kind, id: 0, head: "", body: new TextEncoder().encode(text) }));
  const channel = {
    buffered: 0,
    transferredBytes: 0,
    setHandlers: (value) => handlers = value,
    close() {},
    sendFrame(kind) {
      if (kind === ToSandbox.load) sendReply(ToGateway.loaded, JSON.stringify(EMPTY_REGISTRATION));
      if (kind === ToSandbox.ping) sendReply(ToGateway.pong);
      if (kind === ToSandbox.shutdown) sendReply(ToGateway.stopped);
    },
  };
  return new SandboxProcess(options, {
    clock,
    launcher: {
      setBusy: () => Promise.resolve(),
      waitForCpuLimit: () => exit.promise.then(() => false),
      runSandbox: () => exit.promise,
      killSandbox: () => Promise.resolve(exit.resolve("stopped")),
    },
    ipcServer: {
      expectSandbox(onConnect) {
        queueMicrotask(() => onConnect(channel));
        return { [Symbol.dispose]() {} };
      },
    },
  });
}

Deno.test("a process that answers pings is replaced 1 s after a handler's deadline", async () => {
  const { callAction, clock, pool, runtimes } = await startMemoryPlugin(
    { timeoutSeconds: 5 },
    { createRuntime: createYieldingSandbox },
  );
  const outcome = callAction();
  await clock.advance(5999);
  assert.equal((await outcome).failure.kind, "timeout");
  assert.equal(runtimes.length, 1);
  await clock.advance(1);
  assert.equal(pool.lastExit.kind, "stuck");
  assert.deepEqual(pool.listProcesses().map(({ runtime }) => runtime), [runtimes[1]]);
  assert.deepEqual(await runtimes[0].stop(), { kind: "stopped" });
});

Deno.test("no recall is requested while a large frame is being transferred", async () => {
  const recallRequests = [];
  const channel = { buffered: 0, transferredBytes: 0, sendFrame() {} };
  const loaded = { kind: ToGateway.loaded, id: 0, head: "", body: new TextEncoder().encode("{}") };
  channel.setHandlers = ({ onFrame }) => queueMicrotask(() => onFrame(loaded));
  const createRuntime = (options, clock) =>
    new SandboxProcess(options, {
      clock,
      launcher: {
        runSandbox: () => new Promise(() => {}),
        waitForCpuLimit: () => Promise.resolve(false),
        setBusy: () => Promise.resolve(),
      },
      ipcServer: {
        expectSandbox(onWorker, onWatchdog) {
          onWatchdog({ setHandlers() {}, sendFrame: (...frame) => recallRequests.push(frame) });
          onWorker(channel);
          return { [Symbol.dispose]() {} };
        },
      },
    });
  const { callAction, clock } = await startMemoryPlugin({}, { createRuntime });
  callAction();
  for (let check = 0; check < 10; check++) {
    channel.transferredBytes += 100_000;
    await clock.advance(25);
  }
  assert.equal(recallRequests.length, 0);
  await clock.advance(25);
  assert.equal(recallRequests.length, 1);
});
