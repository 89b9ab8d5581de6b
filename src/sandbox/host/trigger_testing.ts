/** The `schedule` and `webhook` methods of `testPlugin`. */
import type { CallFailure, CallTarget } from "../../protocol/call.ts";
import {
  decodeWebhookResponse,
  encodeWebhookRequest,
  MAX_WEBHOOK_BODY_BYTES,
  toWebhookError,
  WEBHOOK_ORIGIN,
} from "../../protocol/webhook_messages.ts";
import type { HandlerResult } from "./handlers.ts";
import type { Installation } from "./installation.ts";
import type { TriggerScope } from "../../sdk/types/triggers.ts";

function createFailureResponse(failure: CallFailure): Response {
  const [status, detail] = toWebhookError(failure);
  return Response.json({ detail }, { status });
}

export function createTriggerMethods(
  installation: Installation,
  scope: TriggerScope,
  invokeTarget: (target: CallTarget, input: unknown) => Promise<HandlerResult>,
) {
  function findTarget(kind: "schedule" | "webhook", name: string): CallTarget {
    const info = installation.registration[`${kind}s`].find((each) => each.name === name);
    if (!info) throw new Error(`The plugin has no ${kind} named "${name}".`);
    if (info.scope === scope) return { kind, owner: "", name };
    const receiver = info.scope === "shared" ? "plugin" : "plugin.as(user)";
    throw new Error(`The ${kind} "${name}" has scope "${info.scope}": call ${receiver}.${kind}("${name}").`);
  }

  return {
    async schedule(name: string): Promise<void> {
      const result = await invokeTarget(findTarget("schedule", name), null);
      if (typeof result !== "string") throw result.thrown;
    },
    async webhook(name: string, { query = "", ...init }: RequestInit & { query?: string } = {}) {
      const target = findTarget("webhook", name);
      const url = Object.assign(new URL(WEBHOOK_ORIGIN), { search: query });
      const request = new Request(url, { method: "POST", ...init });
      const body = await request.bytes();
      if (body.length > MAX_WEBHOOK_BODY_BYTES) return createFailureResponse({ kind: "input_too_large" });
      const result = await invokeTarget(target, encodeWebhookRequest(request, body));
      if (typeof result === "string") return decodeWebhookResponse(result)!;
      // As in the server's log, since the response hides the error.
      if (result.failure.kind === "failed") console.error(result.thrown);
      return createFailureResponse(result.failure);
    },
  };
}
