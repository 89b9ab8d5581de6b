/** Streams that tell a client when one of its lists has changed. A change that its user cannot see is not announced. */
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { McpHttpHandler } from "@modelcontextprotocol/server";
import type { Timer } from "../../../lib/async/clock.ts";
import type { Principal } from "../../../sdk/types/plugin_api.ts";
import type { ServerList } from "../../plugins/plugin_runtime.ts";
import { createEventStream } from "../event_stream.ts";
import { createResponseBuffers, type ResponseBuffer } from "../response_buffer.ts";
import { findCurrentPrincipal } from "./current_principal.ts";
import { listTools } from "./tools.ts";
import type { Exchange, McpServices } from "./types.ts";
import { listServers } from "./upstream.ts";

type ListName = "tools" | ServerList;

interface Subscriber {
  announceChanges(): void;
  close(): void;
}

/** Polling merges a burst of changes into one notification, however many a plugin or server makes. */
const POLL_INTERVAL_MS = 250;
/** A stream's tick is one second. */
const TICKS_PER_AUTHENTICATION = 3;

/** Returns a function that gives each list's version, which changes when the list does for that principal. */
function createVersionReader(services: McpServices, agent: string) {
  const takeSnapshot = (principal: Principal) => ({
    catalog: services.registry.catalog,
    principal,
    toolsHash: hash("sha256", JSON.stringify(listTools(services, agent, principal))),
    resources: listServers(services, agent, principal, "resources"),
    prompts: listServers(services, agent, principal, "prompts"),
  });
  let snapshot: ReturnType<typeof takeSnapshot> | undefined;
  return (principal: Principal): Record<ListName, string> => {
    if (snapshot?.catalog !== services.registry.catalog || snapshot.principal !== principal) {
      snapshot = takeSnapshot(principal);
    }
    const getVersion = (list: ServerList) =>
      snapshot![list].map((server) =>
        `${server.spec.id} ${server.countListChanges?.(list, principal.userId)}`
      ).join();
    return { tools: snapshot.toolsHash, resources: getVersion("resources"), prompts: getVersion("prompts") };
  };
}

export function createListChangeStreams(services: McpServices) {
  const { clock, shutdownSignal } = services;
  const openBuffer = createResponseBuffers(clock);
  const subscribers = new Map<ResponseBuffer, Subscriber>();
  let pollTimer: Timer | undefined;
  shutdownSignal.addEventListener("abort", () => subscribers.forEach(({ close }) => close()));

  function pollLists(): void {
    for (const [buffer, { announceChanges, close }] of subscribers) {
      if (buffer.isOpen()) announceChanges();
      else subscribers.delete(buffer), close();
    }
    if (subscribers.size === 0) pollTimer = void pollTimer?.cancel();
  }

  /** The stream ends with the caller's token or grant. */
  function createStreamResponse(
    { agent, env: { caller } }: Exchange,
    buffer: ResponseBuffer,
    { announce, close }: { announce(list: ListName): void; close(): void },
  ): Response {
    const readVersions = createVersionReader(services, agent);
    let { principal } = caller;
    let versions = readVersions(principal);
    function announceChanges(): void {
      const previous = versions;
      versions = readVersions(principal);
      for (const list of Object.keys(versions) as ListName[]) {
        if (versions[list] !== previous[list]) announce(list);
      }
    }
    subscribers.set(buffer, { announceChanges, close });
    pollTimer ??= clock.setInterval(pollLists, POLL_INTERVAL_MS);
    if (shutdownSignal.aborted) close();
    let tickCount = 0;
    return createEventStream(buffer).createResponse(async () => {
      if (++tickCount % TICKS_PER_AUTHENTICATION !== 0) return true;
      const current = await findCurrentPrincipal(services, caller);
      if (current && !isDeepStrictEqual(current, principal)) principal = current;
      return current !== undefined;
    });
  }

  return {
    /** The GET stream of a 2025 client. */
    openLegacyStream(exchange: Exchange): Response {
      const buffer = openBuffer(exchange.env.caller.principal.userId, true);
      buffer.write(": connected\n\n");
      return createStreamResponse(exchange, buffer, {
        close: buffer.close,
        announce(list) {
          const message = { jsonrpc: "2.0", method: `notifications/${list}/list_changed` };
          buffer.write(`event: message\ndata: ${JSON.stringify(message)}\n\n`);
        },
      });
    },

    /** Relays the SDK's stream for `subscriptions/listen`. `handler` serves only this request. */
    relaySubscription(exchange: Exchange, handler: McpHttpHandler, events: Response["body"]): Response {
      let buffer: ResponseBuffer;
      try {
        buffer = openBuffer(exchange.env.caller.principal.userId, true);
      } catch (error) {
        handler.close();
        throw error;
      }
      (async () => {
        for await (const text of events!.pipeThrough(new TextDecoderStream())) buffer.write(text);
        buffer.close();
      })().catch(buffer.abortBody);
      return createStreamResponse(exchange, buffer, {
        close: handler.close,
        announce: (list) => handler.notify[`${list}Changed`](),
      });
    },
  };
}
