/** Sends a client's requests for resources and prompts to the MCP servers behind Bulkhead. */
import { ProtocolError, ProtocolErrorCode, type ServerContext } from "@modelcontextprotocol/server";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { createNameMatcher } from "../../../lib/text/name_pattern.ts";
import { MIB } from "../../../lib/units.ts";
import {
  READ_METHODS,
  type ReadMethod,
  type Resource,
  toReadResource,
} from "../../../protocol/access/types.ts";
import type { CallFailure, McpMethod } from "../../../protocol/call.ts";
import { MCP_TOOL_GROUP } from "../../../protocol/deployment.ts";
import type { NewEvent } from "../../../protocol/events.ts";
import { toActionError } from "../../../protocol/failure_text.ts";
import type { Principal } from "../../../sdk/types/plugin_api.ts";
import { MiddlewareError } from "../../middleware/types.ts";
import type { CallContext, Catalog, Plugin } from "../../plugins/catalog.ts";
import type { ServerList } from "../../plugins/plugin_runtime.ts";
import { readWithGuards, type TextCodec } from "./guarded_reads.ts";
import { createProgressRelay } from "./progress.ts";
import type { Exchange, McpServices } from "./types.ts";

/** The limits of one list of one server. The rest of a longer list is omitted. */
const MAX_LIST_PAGES = 100;
const MAX_LIST_LENGTH = MIB;
const RESOURCE_NOT_FOUND = -32002;
const EVENT_TYPE_BY_METHOD = { "resources/read": "resource.read", "prompts/get": "prompt.get" } as const;

export type Upstream = ReturnType<typeof createUpstream>;

/** The servers that have `capability`, in config order, if `agent` has their group. */
function listAgentServers({ agents, plugins }: Catalog, agent: string, capability: ServerList): Plugin[] {
  const hasGroup = agents[agent] && createNameMatcher(agents[agent].toolGroups ?? ["*"])(MCP_TOOL_GROUP);
  return hasGroup ? plugins.filter(({ registration }) => registration.mcpCapabilities?.[capability]) : [];
}

/** What a caller needs for the resources or prompts of `server`. */
const listRequiredResources = (agent: string, server: Plugin, capability: ServerList): Resource[] => [
  { kind: "agent", name: agent },
  toReadResource(server.spec.name, READ_METHODS[capability]),
];

/** The servers whose `capability` `principal` may use, in config order. */
export function listServers(
  { registry: { catalog }, authorize }: McpServices,
  agent: string,
  principal: Principal,
  capability: ServerList,
): Plugin[] {
  return listAgentServers(catalog, agent, capability).filter((server) =>
    listRequiredResources(agent, server, capability).every((resource) =>
      authorize(principal, "list", resource)
    )
  );
}

/** A server's other codes are not passed on, because some of them make a client act, for example open a URL. */
function toProtocolError(server: Plugin, failure: CallFailure): ProtocolError {
  const isInvalidParams = failure.kind === "public" &&
    (failure.code === ProtocolErrorCode.InvalidParams || failure.code === RESOURCE_NOT_FOUND);
  const message = "message" in failure
    ? toActionError(failure)[1]
    : `The request to the MCP server "${server.spec.name}" did not complete: ${failure.kind}.`;
  return new ProtocolError(
    isInvalidParams ? ProtocolErrorCode.InvalidParams : ProtocolErrorCode.InternalError,
    message,
  );
}

/** For one request of a client. `signal` cancels every request that is sent for it. */
export function createUpstream(
  services: McpServices,
  { request, agent, env: { caller: { principal }, requestId } }: Exchange,
  mcpReq: ServerContext["mcpReq"],
  signal: AbortSignal,
) {
  const context: CallContext = { principal, requestId, signal };

  const callServer = (server: Plugin, method: McpMethod, params: JsonObject, callContext = context) =>
    server.call({ kind: "mcp", owner: "", name: method }, JSON.stringify(params), callContext);

  /** Rejects with a `ProtocolError` if the request fails, or if its result does not satisfy `isValid`. */
  async function sendRequest<Result>(
    server: Plugin,
    method: McpMethod,
    params: JsonObject,
    isValid: (result: unknown) => result is Result,
    callContext = context,
  ): Promise<Result> {
    const onProgress = createProgressRelay(services.clock, request, mcpReq);
    const outcome = await callServer(server, method, params, { ...callContext, onProgress });
    if (!outcome.ok) throw toProtocolError(server, outcome.failure);
    if (isValid(outcome.mcpResult)) return outcome.mcpResult;
    const message = `The MCP server "${server.spec.name}" sent an invalid result for ${method}.`;
    throw new ProtocolError(ProtocolErrorCode.InternalError, message);
  }

  function recordRead(method: ReadMethod, fields: Pick<NewEvent, "plugin" | "target" | "outcome">): void {
    services.events.emit({
      type: EVENT_TYPE_BY_METHOD[method],
      userId: principal.userId,
      via: "mcp",
      requestId,
      ...fields,
    });
  }

  return {
    listServers: (capability: ServerList) => listServers(services, agent, principal, capability),
    sendRequest,

    /** Like `sendRequest`, but through the guards, and recorded as an event. */
    async sendRead<Result>(
      server: Plugin,
      method: ReadMethod,
      params: JsonObject,
      isValid: (result: unknown) => result is Result,
      codec: TextCodec<Result>,
    ): Promise<Result> {
      const plugin = server.spec.name;
      const call = { id: requestId, name: toReadResource(plugin, method).name, args: params };
      let outcome = "vetoed";
      try {
        return await readWithGuards(
          services.registry.catalog,
          call,
          context,
          codec,
          async (args, innerContext) => {
            outcome = "error";
            const result = await sendRequest(server, method, args, isValid, innerContext);
            outcome = "ok";
            return result;
          },
        );
      } catch (error) {
        if (error instanceof MiddlewareError) outcome = "guard_failed";
        throw error;
      } finally {
        recordRead(method, { plugin, target: params.name as string | undefined, outcome });
      }
    },

    /**
     * Records a read that reached no server: as `access.denied` for each denied server that `selectServers` returns
     * from all that have `capability`, or else with the outcome `unknown`.
     */
    recordUnservedRead(capability: ServerList, selectServers: (servers: Plugin[]) => Plugin[]): void {
      const deniedServers = selectServers(listAgentServers(services.registry.catalog, agent, capability))
        .filter((server) =>
          !listRequiredResources(agent, server, capability)
            .every((resource) => services.authorize(principal, "use", resource, requestId))
        );
      if (deniedServers.length === 0) recordRead(READ_METHODS[capability], { outcome: "unknown" });
    },

    /** The valid items under `key`, from all pages. A failure ends the list, so it hides no other server's items. */
    async fetchList<Item>(
      server: Plugin,
      method: McpMethod,
      key: string,
      isValid: (item: unknown) => item is Item,
    ): Promise<Item[]> {
      const items: Item[] = [];
      let listLength = 0;
      let cursor: unknown;
      for (let pageCount = 0; pageCount < MAX_LIST_PAGES; pageCount++) {
        const outcome = await callServer(server, method, { cursor });
        const page = outcome.ok && outcome.mcpResult;
        if (!page || !Array.isArray(page[key])) break;
        for (const item of page[key]) {
          listLength += JSON.stringify(item).length;
          if (listLength > MAX_LIST_LENGTH) return items;
          if (isValid(item)) items.push(item);
        }
        cursor = page.nextCursor;
        if (typeof cursor !== "string" || cursor === "") break;
      }
      return items;
    },
  };
}
