/** The only call path for tools: middleware, then the agent's groups and the access rules, then approval, then the tool. */
import { truncateCodePoints } from "../../lib/text/length.ts";
import { toToolErrorText } from "../../protocol/failure_text.ts";
import { DENIED_MESSAGE } from "../../protocol/http/threads.ts";
import type { ToolCall } from "../../sdk/types/messages.ts";
import type { ToolResult } from "../../sdk/types/middleware.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import { isTokenRevoked } from "../../storage/accounts/credentials.ts";
import { logToolEvent } from "../events/event_recorder.ts";
import type { ToolCallEvent } from "../events/types.ts";
import { createFileTools } from "../files/file_tools.ts";
import { assertGuardsLoaded, composeWrapHooks, getHookLayers } from "../middleware/chain.ts";
import { parseToolCall } from "../middleware/hook_schemas.ts";
import { MiddlewareError } from "../middleware/types.ts";
import type { CallContext } from "../plugins/catalog.ts";
import { cachePerCatalog } from "../plugins/catalog_cache.ts";
import { reportError } from "../report_error.ts";
import { type AssembledTool, assembleTools, type WarningLogger } from "./assemble_tools.ts";
import { createSearchTool, SEARCH_TOOL } from "./tool_search.ts";
import type { DispatchResult, ToolCallContext, ToolDispatcher, ToolServices } from "./types.ts";
import { GuardedResults } from "./guarded_results.ts";
import { saveResultFiles } from "./result_files.ts";
import type { FullToolResult } from "../../protocol/tool_content.ts";

/** A tool call in progress, with the fields of its log line. */
interface CallAttempt {
  context: ToolCallContext;
  name: string;
  tool: AssembledTool | undefined;
  /** The versions of the guards that wrap the call. */
  guardVersions: string[];
  /** The tool was called, so a cancellation cannot undo its effects. */
  hasStarted?: boolean;
  /** Stays `vetoed` when middleware answers without calling `next`. */
  outcome: "ok" | "error" | "vetoed" | "guard_failed" | "unknown" | "disabled" | "denied" | "cancelled";
}

const MAX_NAME_LENGTH = 64;
const CANCELLED_MESSAGE = "The tool call was cancelled.";
const INTERRUPTED_MESSAGE = "The tool call was cancelled while it ran. It may have finished.";
const NO_APPROVER_MESSAGE =
  "This tool needs a person's approval, and there is nobody to ask. Call it in a conversation, " +
  "connect an MCP client that supports elicitation by OAuth, use a token made with --pre-approved, or give chat --yes.";
const MIDDLEWARE_CHANGED_MESSAGE = "Middleware changed while this call waited for approval. Make it again.";
const PRE_APPROVAL_REVOKED_MESSAGE =
  "This tool needs approval, and the pre-approved API token was revoked, has expired, or belongs to a disabled user.";

function failAttempt(attempt: CallAttempt, outcome: CallAttempt["outcome"], content: string): ToolResult {
  attempt.outcome = outcome;
  return { content, isError: true };
}

function toEvent({ context, name, tool }: CallAttempt, outcome: string, startedAt: number): ToolCallEvent {
  return {
    type: "tool.call",
    userId: context.principal.userId,
    plugin: tool?.info.plugin ?? undefined,
    target: truncateCodePoints(name, MAX_NAME_LENGTH),
    outcome,
    via: context.via,
    requestId: context.requestId,
    threadId: context.threadId,
    durationMs: Math.round(performance.now() - startedAt),
  };
}

const cancelAttempt = (attempt: CallAttempt) =>
  failAttempt(attempt, "cancelled", attempt.hasStarted ? INTERRUPTED_MESSAGE : CANCELLED_MESSAGE);

/** A hook may call `next` several times, and a call whose tool has run is never reported as denied. */
function addOutcome(result: ToolResult, { outcome, hasStarted }: CallAttempt): DispatchResult {
  if (outcome === "cancelled") return { ...result, outcome: hasStarted ? "interrupted" : "cancelled" };
  return outcome === "denied" && !hasStarted ? { ...result, outcome } : result;
}

export function createToolDispatcher({ db, events, registry, log, authorize }: ToolServices): ToolDispatcher {
  const loggedWarnings = new Set<string>();
  const logWarning: WarningLogger = (plugin, message) => {
    if (!loggedWarnings.has(`${plugin} ${message}`)) log.warn(message, { plugin });
    loggedWarnings.add(`${plugin} ${message}`);
  };
  const getFileTools = createFileTools(db, authorize);
  const getToolTable = cachePerCatalog(registry, (catalog) => {
    const guards = getHookLayers(catalog, "wrapToolCall");
    const versions = guards.map(({ plugin, target }) => `${plugin.spec.id} ${target.owner}`);
    const fileTools = getFileTools(catalog, logWarning);
    const agents = assembleTools(catalog, fileTools, logWarning);
    const agentsByUser = new Map<string, typeof agents>();
    const userIds = new Set(catalog.plugins.flatMap(({ userTools }) => [...userTools?.keys() ?? []]));
    const assembleUserTools = (userId: string) => assembleTools(catalog, fileTools, logWarning, userId);
    return {
      getAgentTools: (agent: string, { userId }: Principal) =>
        (userIds.has(userId) ? agentsByUser.getOrInsertComputed(userId, assembleUserTools) : agents).get(
          agent,
        ),
      guards,
      versions,
    };
  });
  // Collisions are reported at start-up, not at the first call.
  getToolTable();

  /** With `requestId` the decision is for a call, and without it for a listing. */
  function isToolAllowed(
    agent: string,
    { info, localName }: AssembledTool,
    principal: Principal,
    requestId?: string,
  ): boolean {
    const operation = requestId === undefined ? "list" : "use";
    return authorize(principal, operation, { kind: "agent", name: agent }, requestId) &&
      authorize(
        principal,
        operation,
        { kind: "tool", name: info.name, plugin: info.plugin, localName },
        requestId,
      );
  }

  function findTool(agent: string, name: string, principal: Principal, requestId?: string) {
    const tool = getToolTable().getAgentTools(agent, principal)?.byName.get(name);
    return tool && isToolAllowed(agent, tool, principal, requestId) ? tool : undefined;
  }

  /** False for a definition that a hook added to a request. */
  function isToolDenied(agent: string, name: string, principal: Principal): boolean {
    const tool = getToolTable().getAgentTools(agent, principal)?.byName.get(name);
    return tool !== undefined && !isToolAllowed(agent, tool, principal);
  }

  /**
   * Waits for the user's decision. If a guard that wraps the call is removed or replaced meanwhile, withdraws the
   * request and throws, so that the old version can end and never receives the tool's result.
   */
  async function waitForApproval(
    requestApproval: (signal: AbortSignal) => Promise<boolean>,
    { guardVersions }: CallAttempt,
    signal?: AbortSignal,
  ): Promise<boolean> {
    const isGuardRetired = () => guardVersions.some((version) => !getToolTable().versions.includes(version));
    if (isGuardRetired()) throw new MiddlewareError(MIDDLEWARE_CHANGED_MESSAGE);
    const withdrawal = new AbortController();
    using _subscription = registry.watchCatalog(() => isGuardRetired() && withdrawal.abort());
    const approved = await requestApproval(
      signal ? AbortSignal.any([signal, withdrawal.signal]) : withdrawal.signal,
    );
    if (withdrawal.signal.aborted && !signal?.aborted) throw new MiddlewareError(MIDDLEWARE_CHANGED_MESSAGE);
    return approved;
  }

  /** Resolves to `undefined` if the call may run, and otherwise to its error result. */
  async function checkApproval(call: ToolCall, attempt: CallAttempt, signal?: AbortSignal) {
    const { context: { approve, agent, principal, requestId }, tool } = attempt;
    const startedAt = performance.now();
    const logDecision = (approved: boolean, outcome: string) =>
      logToolEvent(
        log,
        approved ? "tool approved" : "tool denied",
        toEvent({ ...attempt, name: call.name, tool }, outcome, startedAt),
      );
    if (approve === true && await isTokenRevoked(db, attempt.context.tokenId)) {
      logDecision(false, "token_revoked");
      return failAttempt(attempt, "denied", PRE_APPROVAL_REVOKED_MESSAGE);
    }
    if (typeof approve === "boolean") {
      logDecision(approve, approve ? "pre_approved" : "nobody_to_ask");
      return approve ? undefined : failAttempt(attempt, "denied", NO_APPROVER_MESSAGE);
    }
    const approved = await waitForApproval((withdrawal) => approve(call, withdrawal), attempt, signal);
    if (signal?.aborted) return cancelAttempt(attempt);
    logDecision(approved, approved ? "approved" : "denied");
    if (!approved) return failAttempt(attempt, "denied", DENIED_MESSAGE);
    // A decision may take hours, and the tool, its guards or the user's roles may have changed meanwhile.
    assertGuardsLoaded(registry.catalog);
    if (findTool(agent, call.name, principal, requestId)?.info.plugin !== tool?.info.plugin) {
      return failAttempt(
        attempt,
        "unknown",
        "The tool was removed or replaced while it waited for approval.",
      );
    }
    if (getToolTable().versions.some((version) => !attempt.guardVersions.includes(version))) {
      return failAttempt(attempt, "guard_failed", MIDDLEWARE_CHANGED_MESSAGE);
    }
  }

  async function executeCall(
    call: ToolCall,
    context: CallContext,
    attempt: CallAttempt,
  ): Promise<FullToolResult> {
    attempt.name = call.name;
    const { agent, searchableTools, principal, requestId } = attempt.context;
    const tool = attempt.tool = searchableTools && call.name === SEARCH_TOOL.name
      ? createSearchTool(searchableTools.filter(({ name }) => !isToolDenied(agent, name, principal)))
      : findTool(agent, call.name, principal, requestId);
    if (!tool) {
      return failAttempt(
        attempt,
        "unknown",
        `Unknown tool "${truncateCodePoints(call.name, MAX_NAME_LENGTH)}".`,
      );
    }
    if (!tool.enabled) return failAttempt(attempt, "disabled", toToolErrorText({ kind: "disabled" }));
    if (context.signal?.aborted) return cancelAttempt(attempt);
    const errorResult = tool.info.needsApproval && await checkApproval(call, attempt, context.signal);
    if (errorResult) return errorResult;
    attempt.hasStarted = true;
    const result = await tool.runTool(call.args, context);
    if (result.isError && context.signal?.aborted) return cancelAttempt(attempt);
    attempt.outcome = result.isError ? "error" : "ok";
    return result;
  }

  function executeWithGuards(call: ToolCall, attempt: CallAttempt): Promise<FullToolResult> {
    assertGuardsLoaded(registry.catalog);
    const { guards, versions } = getToolTable();
    attempt.guardVersions = versions;
    if (guards.length === 0) return executeCall(call, attempt.context, attempt);
    attempt.tool = findTool(attempt.context.agent, call.name, attempt.context.principal);
    const args = attempt.tool?.canonicalizeArguments?.(call.args) ?? call.args;
    const results = new GuardedResults();
    const parsers = {
      parseInput: (value: unknown) => ({ id: call.id, ...parseToolCall(value) }),
      parseOutput: (value: unknown) => results.parseHookResult(value),
    };
    const wrapped = composeWrapHooks(
      guards,
      parsers,
      async (call, context) => results.addToolResult(await executeCall(call, context, attempt)),
    );
    return wrapped({ ...call, args }, attempt.context).then((result) => results.restoreWholeText(result));
  }

  function toToolErrorResult(error: unknown, attempt: CallAttempt): ToolResult {
    if (attempt.context.signal?.aborted) return cancelAttempt(attempt);
    const { kind, message } = reportError(error, log, "tool call failed", attempt.context.requestId);
    return failAttempt(attempt, kind === "middleware" ? "guard_failed" : "error", message);
  }

  return {
    listTools: (agent, principal) =>
      [...getToolTable().getAgentTools(agent, principal)?.byName.values() ?? []]
        .filter((tool) => tool.enabled && isToolAllowed(agent, tool, principal))
        .map(({ info, getDescription }) =>
          getDescription ? { ...info, description: getDescription(principal) } : info
        ),
    hasTool: (agent, name, principal, requestId) => findTool(agent, name, principal, requestId) !== undefined,
    findTool: (agent, name, principal) => findTool(agent, name, principal)?.info,
    assertGuardsLoaded: () => assertGuardsLoaded(registry.catalog),
    async callTool(call, context) {
      const startedAt = performance.now();
      const attempt: CallAttempt = {
        context,
        name: call.name,
        tool: undefined,
        guardVersions: [],
        outcome: "vetoed",
      };
      try {
        const result = await executeWithGuards(call, attempt);
        const { files } = context;
        const hasFileContent = files && (result.parts || result.structuredContent || result.wholeText);
        return addOutcome(
          hasFileContent ? await saveResultFiles(result, attempt.name, files) : result,
          attempt,
        );
      } catch (error) {
        return addOutcome(toToolErrorResult(error, attempt), attempt);
      } finally {
        events.emit(toEvent(attempt, attempt.outcome, startedAt));
      }
    },
  };
}
