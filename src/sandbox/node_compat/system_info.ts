/**
 * Answers system queries with fixed values. A sandbox has no `--allow-sys`, so Deno's implementations throw, and many
 * npm packages call them on import. This is compatibility, not enforcement: the originals still throw.
 */
import { MIB } from "../../lib/units.ts";
import { type REPLACED_EXPORTS, SANDBOX_HOME_DIRECTORY } from "../../protocol/system_queries.ts";

const HOSTNAME = "localhost";
const KERNEL_RELEASE = "0.0.0";
/** The uid and gid of `nobody`. */
const USER_ID = 65534;
const UMASK = 0o022;

interface Overrides {
  deno: Partial<typeof Deno>;
  os: Record<typeof REPLACED_EXPORTS.os[number], () => unknown>;
  process: Record<typeof REPLACED_EXPORTS.process[number], () => unknown>;
}

function createOverrides(memoryBytes: number): Overrides {
  const getUserId = () => USER_ID;
  const getUptimeSeconds = () => Math.floor(performance.now() / 1000);
  const getFreeBytes = () => Math.max(0, memoryBytes - Deno.memoryUsage().rss);
  // As in Node.js, $HOME takes precedence. It is unset unless the plugin has an `env` grant for it.
  const getHomeDirectory = () => Deno.env.get("HOME") ?? SANDBOX_HOME_DIRECTORY;
  const common = { hostname: () => HOSTNAME, loadavg: () => [0, 0, 0] };
  return {
    deno: {
      ...common,
      uid: getUserId,
      gid: getUserId,
      umask: () => UMASK,
      osRelease: () => KERNEL_RELEASE,
      osUptime: getUptimeSeconds,
      networkInterfaces: () => [],
      systemMemoryInfo: () => ({
        total: memoryBytes,
        free: getFreeBytes(),
        available: getFreeBytes(),
        buffers: 0,
        cached: 0,
        swapTotal: 0,
        swapFree: 0,
      }),
    },
    os: {
      ...common,
      cpus: () => [{ model: "unknown", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }],
      freemem: getFreeBytes,
      totalmem: () => memoryBytes,
      getPriority: () => 0,
      homedir: getHomeDirectory,
      networkInterfaces: () => ({}),
      release: () => KERNEL_RELEASE,
      version: () => KERNEL_RELEASE,
      uptime: getUptimeSeconds,
      userInfo: () => ({
        username: "nobody",
        uid: USER_ID,
        gid: USER_ID,
        homedir: getHomeDirectory(),
        shell: null,
      }),
    },
    process: {
      umask: () => UMASK,
      getuid: getUserId,
      geteuid: getUserId,
      getgid: getUserId,
      getegid: getUserId,
      getgroups: () => [USER_ID],
      availableMemory: getFreeBytes,
      constrainedMemory: () => memoryBytes,
    },
  };
}

/**
 * Runs `callback` on the first read of the global `process`. That read loads Deno's Node.js layer, which costs about
 * 5 MB and which most plugins never use.
 */
function deferUntilProcessIsRead(callback: () => void): void {
  const descriptor = Object.getOwnPropertyDescriptor(globalThis, "process")!;
  Object.defineProperty(globalThis, "process", {
    ...descriptor,
    get() {
      // Deno reads the global while `node:process` is still loading. That read throws, and leaves this getter in place.
      const nodeProcess = descriptor.get!.call(globalThis);
      Object.defineProperty(globalThis, "process", descriptor);
      callback();
      return nodeProcess;
    },
  });
}

/** Replaces the system queries of `Deno`, `node:os` and `node:process`. `memoryMb` is reported as total memory. */
export function installSystemInfo(memoryMb: number): void {
  const overrides = createOverrides(memoryMb * MIB);
  Object.assign(Deno, overrides.deno);
  deferUntilProcessIsRead(() => {
    Object.assign(process, overrides.process);
    Object.assign(process.getBuiltinModule("node:os"), overrides.os);
  });
}
