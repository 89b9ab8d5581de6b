import type { RunRequest } from "../../../protocol/http/threads.ts";
import type { Drafts } from "../state/drafts.ts";
import { type Gateway, GatewayError } from "../state/gateway.ts";
import { getThreadApiPath } from "../state/threads.ts";

/** No response, or a proxy's error page: the gateway may have started the run. */
export const isUnconfirmed = (error: unknown) => error instanceof GatewayError && !error.detail;

/** `crypto.randomUUID` is undefined outside a secure context. */
const createIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Starts a run. A request that is sent again after a lost response joins the run that it started, if any. */
export async function postRun(
  { gateway, drafts }: { gateway: Gateway; drafts: Drafts },
  threadId: string,
  request: RunRequest,
  lastMessageId: string | null,
) {
  const requestJson = JSON.stringify(request);
  const { unconfirmed } = drafts.getOptions(threadId);
  const isRepeated = unconfirmed?.requestJson === requestJson;
  const idempotencyKey = isRepeated ? unconfirmed.idempotencyKey : createIdempotencyKey();
  drafts.updateOptions(threadId, { unconfirmed: { requestJson, idempotencyKey } });
  const stream = await gateway.send("POST", `${getThreadApiPath(threadId)}/runs`, {
    ...request,
    idempotency_key: idempotencyKey,
    last_message_id: lastMessageId,
  });
  drafts.updateOptions(threadId, { unconfirmed: undefined });
  return { stream, isRepeated };
}
