import { InFlightMap } from "../in_flight_map.ts";

const MAX_ID = 0x3fffffff;

/** The id after `id`. Ids are 32 bits and never 0. */
export function getNextId(id: number): number {
  return id % MAX_ID + 1;
}

/** Whether `id` was issued after `afterId`, and no later than `lastId`. Ids wrap around. */
export function isIdInRange(id: number, afterId: number, lastId: number): boolean {
  return afterId <= lastId ? id > afterId && id <= lastId : id > afterId || id <= lastId;
}

/** Requests that were sent and wait for their answers. */
export class PendingRequests<Answer> {
  readonly #waiting = new InFlightMap<number, PromiseWithResolvers<Answer>>();
  #lastId = 0;

  /** Calls `send` with a new id, and settles as that id is settled. Throws if `send` does. */
  send(send: (id: number) => void): Promise<Answer> {
    const id = this.#lastId = getNextId(this.#lastId);
    send(id);
    const waiter = Promise.withResolvers<Answer>();
    this.#waiting.set(id, waiter);
    return waiter.promise;
  }

  /** Stops waiting for `id`, and returns its resolvers. */
  take(id: number): PromiseWithResolvers<Answer> | undefined {
    const waiter = this.#waiting.get(id);
    this.#waiting.delete(id);
    return waiter;
  }

  rejectAll(error: Error): void {
    for (const waiter of this.#waiting.values()) waiter.reject(error);
    this.#waiting.clear();
  }
}
