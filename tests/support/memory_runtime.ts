import { CallDispatcher } from "../../src/gateway/plugins/call_dispatcher.ts";
import { LoadError } from "../../src/gateway/plugins/plugin_error.ts";
import { PluginPool } from "../../src/gateway/plugins/plugin_pool.ts";
import { ProcessLimiter } from "../../src/gateway/plugins/process_limiter.ts";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { EMPTY_REGISTRATION } from "../../src/protocol/registration/registration_rules.ts";
import { createFakeClock } from "./fake_clock.ts";

/** A `PluginRuntime` that records what it receives. The test completes its calls and ends it. */
function createMemoryRuntime({ onEvent, userId, dispatcher }, plugin) {
  let stopped;
  const runtime = {
    userId,
    availability: "available",
    holdsTimer: false,
    isQuiescent: true,
    calls: [],
    abortCauses: [],
    isStopped: false,
    /** `stop` waits for it, as for shutdown callbacks. */
    shutdown: undefined,
    emitEvent: onEvent,
    crash: () => onEvent({ type: "exited", reason: { kind: "crashed" } }),
    completeCall: (index = 0) => dispatcher.completeCall(runtime.calls[index], "1"),
    setStatus(status) {
      Object.assign(runtime, status);
      onEvent({ type: "statusChanged" });
    },
    async start() {
      await Promise.resolve();
      try {
        if (plugin.loadError) throw new LoadError({ error: plugin.loadError });
        onEvent({ type: "loaded", registration: plugin.registration, snapshots: new Map() });
      } catch (error) {
        runtime.crash();
        throw error;
      }
    },
    call(call) {
      call.id = runtime.calls.push(call);
      call.sentTo = { abortCall: (_id, cause) => runtime.abortCauses.push(cause) };
    },
    stop() {
      runtime.isStopped = true;
      return stopped ??= Promise.resolve(runtime.shutdown).then(() => {
        onEvent({ type: "exited", reason: { kind: "stopped" } });
        return { kind: "stopped" };
      });
    },
  };
  return runtime;
}

/** What the plugins of one gateway share: a fake clock, a log and the process limit. */
export function createMemoryHost(maxProcesses = Infinity) {
  const clock = createFakeClock();
  const logEntries = [];
  const writeLog = (message, fields) => logEntries.push({ message, ...fields });
  const log = { warn: writeLog, error: writeLog };
  return { clock, logEntries, log, limiter: Object.assign(new ProcessLimiter(clock, log), { maxProcesses }) };
}

/**
 * Starts a dispatcher and a pool on a fake clock. New processes report the result's `registration`, or fail while its
 * `loadError` is set.
 */
export async function startMemoryPlugin(limits = {}, {
  createRuntime = undefined,
  host = createMemoryHost(),
  isolation = "shared",
  name = "memory",
  registration = EMPTY_REGISTRATION,
} = {}) {
  const { clock, log, logEntries, limiter } = host;
  const spec = {
    name,
    isolation,
    secrets: [],
    permissions: { agent: ["middleware"], triggers: [], connections: [] },
    limits: { ...DEFAULT_LIMITS, ...limits },
  };
  const dispatcher = new CallDispatcher(spec.name, log, clock);
  const createCaller = (kind) => ({ userId = "alice", input = "{}", next, ...context } = {}) =>
    dispatcher.call({ kind, owner: name, name: "run" }, input, {
      principal: { userId },
      requestId: "request",
      ...context,
    }, next);
  const plugin = {
    clock,
    dispatcher,
    logEntries,
    registration,
    runtimes: [],
    loadError: undefined,
    callAction: createCaller("action"),
    callHook: createCaller("hook"),
    /** The number of calls that each process has received, in the order of their starts. */
    countCalls: () => plugin.runtimes.map(({ calls }) => calls.length),
    listStopped: () => plugin.runtimes.map(({ isStopped }) => isStopped),
    pool: new PluginPool(spec, dispatcher, {
      log,
      clock,
      limiter,
      onChange() {},
      createRuntime(options) {
        plugin.runtimes.push(createRuntime?.(options, clock) ?? createMemoryRuntime(options, plugin));
        return plugin.runtimes.at(-1);
      },
    }),
  };
  await plugin.pool.start();
  dispatcher.setPool(plugin.pool);
  return plugin;
}
