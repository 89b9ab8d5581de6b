import type { Clock, Timer } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { Log } from "../../lib/log/log.ts";
import { findUserById, type User } from "../../storage/accounts/users.ts";
import type { Database } from "../../storage/database.ts";
import type { RuntimeOptions } from "./plugin_runtime.ts";

const CHECK_INTERVAL_MS = 2000;

interface MonitorOptions {
  db: Database;
  clock: Clock;
  log: Log;
  /** Stops the processes that `user` may no longer have: all of them if `user` is `undefined`. */
  retireProcesses(userId: string, user: User | undefined): void;
  removeDirectories(userId: string): Promise<void>;
}

/**
 * Stops the `per_user` processes of users who are disabled, removed or denied access, and then deletes what those of a removed user have
 * written since `users remove`. It polls, because that command runs in another process, possibly on another host.
 */
export class UserProcessMonitor implements Disposable {
  readonly #options: MonitorOptions;
  /** By user id. An entry stays until the first check after its count has reached 0. */
  readonly #processCounts = new Map<string, number>();
  #timer: Timer | undefined;
  #isDisposed = false;

  constructor(options: MonitorOptions) {
    this.#options = options;
  }

  /** Returns the options for a runtime that is counted until it exits. */
  trackRuntime(options: RuntimeOptions): RuntimeOptions {
    const { userId } = options;
    if (userId === undefined) return options;
    this.#updateProcessCount(userId, 1);
    this.#scheduleCheck();
    return {
      ...options,
      onEvent: (event) => {
        if (event.type === "exited") this.#updateProcessCount(userId, -1);
        options.onEvent(event);
      },
    };
  }

  [Symbol.dispose](): void {
    this.#isDisposed = true;
    this.#timer?.cancel();
  }

  #updateProcessCount(userId: string, change: 1 | -1): void {
    this.#processCounts.set(userId, (this.#processCounts.get(userId) ?? 0) + change);
  }

  #scheduleCheck(): void {
    if (this.#isDisposed || this.#processCounts.size === 0) return;
    this.#timer ??= this.#options.clock.setTimeout(() => this.#checkUsers(), CHECK_INTERVAL_MS);
  }

  async #checkUsers(): Promise<void> {
    try {
      for (const userId of [...this.#processCounts.keys()]) await this.#checkUser(userId);
    } catch (error) {
      const fields = { error: getErrorMessage(error) };
      if (!this.#isDisposed) this.#options.log.warn("cannot check the users of per_user processes", fields);
    }
    this.#timer = undefined;
    this.#scheduleCheck();
  }

  async #checkUser(userId: string): Promise<void> {
    const { db, retireProcesses, removeDirectories } = this.#options;
    const user = await findUserById(db, userId);
    if (this.#processCounts.get(userId) === 0) {
      this.#processCounts.delete(userId);
      if (!user) await removeDirectories(userId);
    } else retireProcesses(userId, user?.disabled ? undefined : user);
  }
}
