/** Asks an MCP client's user for an approval, by elicitation. */
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  inputRequired,
  type InputRequiredResult,
  isJSONRPCResponse,
  type RequestId,
  type ServerContext,
  type Transport,
} from "@modelcontextprotocol/server";
import { waitForDelay } from "../../../lib/async/clock.ts";
import { isObject } from "../../../lib/json/parse.ts";
import type { ToolCall } from "../../../sdk/types/messages.ts";
import {
  consumeApproval,
  createApproval,
  decideApproval,
  getApprovalState,
} from "../../../storage/oauth/mcp_approvals.ts";
import { canApproveCalls } from "../../authorization/approval_access.ts";
import { findCurrentPrincipal } from "./current_principal.ts";
import type { Exchange, McpServices } from "./types.ts";

export type Approver = (call: ToolCall, signal?: AbortSignal) => Promise<boolean>;

const APPROVAL_ID = /^approval_[\da-f-]{36}$/;
const INPUT_KEY = "approval";
const POLL_INTERVAL_MS = 250;

export const isApprovalId = (id: unknown): id is string => typeof id === "string" && APPROVAL_ID.test(id);
const isAccepted = (result: unknown) => isObject(result) && result.action === "accept";
const hashCall = (agent: string, { name, args }: ToolCall) =>
  hash("sha256", JSON.stringify([agent, name, args]));

/** The form has no fields, so accepting it is the approval. It shows the arguments whole. */
function buildElicitation({ name, args }: ToolCall) {
  return {
    message: `Allow the tool "${name}" to run with these arguments?\n${JSON.stringify(args, null, 2)}`,
    requestedSchema: { type: "object" as const, properties: {} },
  };
}

async function startApproval({ db }: McpServices, { env, agent }: Exchange, call: ToolCall) {
  const key = { id: `approval_${crypto.randomUUID()}`, userId: env.caller.principal.userId };
  await createApproval(db, key, hashCall(agent, call), Date.now());
  return key;
}

/** For a 2025 client. The request goes into the call's event stream, and `recordDecision` receives the answer. */
export function createStreamApprover(
  services: McpServices,
  exchange: Exchange,
  transport: Transport,
  relatedRequestId: RequestId,
): Approver {
  const { db, clock, shutdownSignal } = services;
  const { caller } = exchange.env;
  const sendMessage = (message: { method: string; id?: string; params: Record<string, unknown> }) =>
    transport.send({ jsonrpc: "2.0", ...message }, { relatedRequestId });
  return async (call, signal) => {
    const key = await startApproval(services, exchange, call);
    await sendMessage({ id: key.id, method: "elicitation/create", params: buildElicitation(call) });
    let state = "pending";
    while (state === "pending" && !signal?.aborted && !shutdownSignal.aborted) {
      await waitForDelay(clock, POLL_INTERVAL_MS);
      state = await getApprovalState(db, key, Date.now());
    }
    if (state !== "approved") {
      // Closes a form that is still open. The stream may have ended.
      await sendMessage({ method: "notifications/cancelled", params: { requestId: key.id } }).catch(() => {});
      return false;
    }
    // The token may have been revoked, or the user's roles changed, during the wait.
    return isDeepStrictEqual(await findCurrentPrincipal(services, caller), caller.principal);
  };
}

/** Stores the decision if the body answers a request of `createStreamApprover`. */
export async function recordDecision({ db, config }: McpServices, { body, env }: Exchange): Promise<void> {
  if (
    !isJSONRPCResponse(body) || !isApprovalId(body.id) || !canApproveCalls(config.auth.tokens, env.caller)
  ) return;
  const key = { id: body.id, userId: env.caller.principal.userId };
  await decideApproval(db, key, "result" in body && isAccepted(body.result));
}

/**
 * For a 2026 client, which repeats its request with the answer. `onInputRequired` receives the result that asks for
 * it, and must cancel the call. An answer is valid once, and only for the arguments that the user saw.
 */
export function createRetryApprover(
  services: McpServices,
  exchange: Exchange,
  mcpReq: ServerContext["mcpReq"],
  onInputRequired: (result: InputRequiredResult) => void,
): Approver {
  let isAnswerUsed = false;
  return async (call) => {
    // Asking again would repeat the whole request, including the call that middleware has already made.
    if (isAnswerUsed) return false;
    const [id, answer] = [mcpReq.requestState(), mcpReq.inputResponses?.[INPUT_KEY]];
    if (isApprovalId(id) && answer !== undefined) {
      const key = { id, userId: exchange.env.caller.principal.userId };
      isAnswerUsed = await consumeApproval(services.db, key, hashCall(exchange.agent, call), Date.now());
      if (isAnswerUsed) return isAccepted(answer);
    }
    onInputRequired(inputRequired({
      inputRequests: { [INPUT_KEY]: inputRequired.elicit(buildElicitation(call)) },
      requestState: (await startApproval(services, exchange, call)).id,
    }));
    return false;
  };
}
