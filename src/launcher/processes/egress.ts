/** Runs the egress process: from the start if the config has a connection, and otherwise from its first use. */
import { dirname, join } from "node:path";
import { type Clock, waitForDelay } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { removeDirectory } from "../../lib/fs/directory_lock.ts";
import type { Log } from "../../lib/log/log.ts";
import type { EgressConfig, EgressControlApi, EgressGrant } from "../../protocol/ipc/egress.ts";
import type { RpcChild } from "./rpc_child.ts";

export interface EgressSocket extends Disposable {
  path: string;
}

export interface Egress extends Pick<EgressControlApi, "issueCertificates"> {
  /** Applies `config` to the running process, and to any that starts later. */
  applyConfig(config: EgressConfig): Promise<void>;
  /** Opens a socket for one sandbox. It has a directory of its own, and keeps its path if the process restarts. */
  openSocket(grant: EgressGrant): Promise<EgressSocket>;
  /** Relays a request of the gateway. */
  callEgress(method: string, args: unknown[]): Promise<unknown>;
  /** Kills the process. None starts afterwards. */
  close(): Promise<void>;
}

interface EgressOptions {
  spawn(): RpcChild<EgressControlApi>;
  socketsDirectory: string;
  log: Log;
  clock: Clock;
}

const FIRST_RESTART_DELAY_MS = 100;
const MAX_RESTART_DELAY_MS = 15_000;

export function createEgress({ spawn, socketsDirectory, log, clock }: EgressOptions): Egress {
  /** By socket path. */
  const grants = new Map<string, EgressGrant>();
  let config: EgressConfig;
  let child: RpcChild<EgressControlApi> | undefined;
  /** Set from a start or a scheduled restart until that process exits. */
  let running: Promise<EgressControlApi> | undefined;
  let restartDelayMs = FIRST_RESTART_DELAY_MS;
  let isClosed = false;

  function handleExit(exitStatus: string, uptimeMs: number): void {
    child = running = undefined;
    if (isClosed) return;
    log.error("the egress process ended unexpectedly, and is restarted", { status: exitStatus });
    if (uptimeMs > MAX_RESTART_DELAY_MS) restartDelayMs = FIRST_RESTART_DELAY_MS;
    ensureProcess(restartDelayMs);
    restartDelayMs = Math.min(2 * restartDelayMs, MAX_RESTART_DELAY_MS);
  }

  async function startProcess(delayMs: number): Promise<EgressControlApi> {
    await waitForDelay(clock, delayMs);
    if (isClosed) throw new Error("The server is stopping.");
    const startedAt = clock.now();
    const { api, exited, kill } = child = spawn();
    exited.then((exitStatus) => handleExit(exitStatus, clock.now() - startedAt));
    try {
      await api.applyConfig(config);
      await Promise.all([...grants].map(([path, grant]) => api.openSocket(path, grant)));
    } catch (error) {
      kill();
      throw error;
    }
    return api;
  }

  function ensureProcess(delayMs = 0): Promise<EgressControlApi> {
    if (running) return running;
    running = startProcess(delayMs);
    running.catch((error) => {
      // With a child, its exit schedules the restart.
      if (!child) running = undefined;
      if (!isClosed) log.error("cannot start the egress process", { error: getErrorMessage(error) });
    });
    return running;
  }

  async function closeSocket(path: string): Promise<void> {
    grants.delete(path);
    // It rejects only if the process has ended, which closed the socket.
    await running?.then((api) => api.closeSocket(path)).catch(() => {});
    await removeDirectory(dirname(path));
  }

  return {
    async applyConfig(nextConfig) {
      config = nextConfig;
      // It rejects only if the process has ended, and the next one starts with `config`.
      await child?.api.applyConfig(config).catch(() => {});
      if (config.connections.length > 0 && !isClosed) ensureProcess();
    },
    async openSocket(grant) {
      const api = await ensureProcess();
      // Unguessable, because before Landlock ABI 9 the kernel does not restrict connections to a Unix socket.
      const path = join(socketsDirectory, crypto.getRandomValues(new Uint8Array(9)).toHex(), "s");
      Deno.mkdirSync(dirname(path), { mode: 0o700 });
      grants.set(path, grant);
      await api.openSocket(path, grant).catch(async (error) => {
        await closeSocket(path);
        throw error;
      });
      return { path, [Symbol.dispose]: () => void closeSocket(path) };
    },
    issueCertificates: async (hostnames) => await (await ensureProcess()).issueCertificates(hostnames),
    callEgress: async (method, args) => await (await ensureProcess()).handleGatewayRequest(method, args),
    async close() {
      isClosed = true;
      await child?.kill();
    },
  };
}
