import { InFlightMap } from "../../../lib/in_flight_map.ts";
import { SESSION_HEADER } from "./headers.ts";
import type { Exchange } from "./types.ts";

export type Cancellations = ReturnType<typeof createCancellations>;

function getCancellationKey({ request, env }: Exchange, id: unknown): string | undefined {
  const session = request.headers.get(SESSION_HEADER);
  return session === null ? undefined : JSON.stringify([env.caller.principal.userId, session, id]);
}

/** A 2025 client cancels a request with `notifications/cancelled`, which arrives in another HTTP request. */
export function createCancellations() {
  const controllers = new InFlightMap<string | undefined, AbortController>();
  return {
    /** Makes the request `id` cancellable through `controller` until `result` settles. */
    trackRequest<Result>(
      exchange: Exchange,
      id: unknown,
      controller: AbortController,
      result: Promise<Result>,
    ) {
      const key = getCancellationKey(exchange, id);
      if (key === undefined) return result;
      controllers.set(key, controller);
      return result.finally(() => controllers.delete(key));
    },
    cancelRequest: (exchange: Exchange, id: unknown) =>
      controllers.get(getCancellationKey(exchange, id))?.abort(),
  };
}
