import type { EventActor } from "../../protocol/events.ts";
import type { Caller } from "../http/env.ts";

export function getRequestActor({ requestId, caller }: { requestId: string; caller?: Caller }): EventActor {
  return { userId: caller?.principal.userId, via: "http", requestId };
}
