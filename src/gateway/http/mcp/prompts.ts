/** The servers' prompts, named `SERVER__PROMPT`, and the completion of arguments. */
import {
  type CompleteRequestParams,
  type CompleteResult,
  type GetPromptRequestParams,
  type GetPromptResult,
  isSpecType,
  type Prompt,
  ProtocolError,
  ProtocolErrorCode,
} from "@modelcontextprotocol/server";
import { truncateCodePoints } from "../../../lib/text/length.ts";
import type { Plugin } from "../../plugins/catalog.ts";
import { PROMPT_CODEC } from "./guarded_reads.ts";
import { resolveResourceUri } from "./resources.ts";
import type { Upstream } from "./upstream.ts";

const getNamePrefix = (server: Plugin) => `${server.spec.name}__`;

/** The longest prefix wins, so the server `a` cannot claim a prompt of the server `a__b`. */
function findPromptServer(servers: Plugin[], name: string): Plugin | undefined {
  return servers.filter((server) => name.startsWith(getNamePrefix(server)))
    .sort((first, second) => second.spec.name.length - first.spec.name.length)[0];
}

function resolvePromptName(upstream: Upstream, name: string): { server: Plugin; localName: string } {
  const server = findPromptServer(upstream.listServers("prompts"), name);
  if (server) return { server, localName: name.slice(getNamePrefix(server).length) };
  upstream.recordUnservedRead(
    "prompts",
    (servers) => servers.filter((each) => each === findPromptServer(servers, name)),
  );
  throw new ProtocolError(
    ProtocolErrorCode.InvalidParams,
    `Unknown prompt "${truncateCodePoints(name, 64)}".`,
  );
}

export async function listPrompts(upstream: Upstream): Promise<Prompt[]> {
  const servers = upstream.listServers("prompts");
  const lists = await Promise.all(servers.map(async (server) => {
    const prompts = await upstream.fetchList(server, "prompts/list", "prompts", isSpecType.Prompt);
    return prompts.map((prompt) => ({ ...prompt, name: getNamePrefix(server) + prompt.name }))
      .filter(({ name }) => findPromptServer(servers, name) === server);
  }));
  return lists.flat();
}

export async function getPrompt(
  upstream: Upstream,
  params: GetPromptRequestParams,
): Promise<GetPromptResult> {
  const { server, localName } = resolvePromptName(upstream, params.name);
  const localParams = { name: localName, arguments: params.arguments };
  const { description, messages } = await upstream.sendRead(
    server,
    "prompts/get",
    localParams,
    isSpecType.GetPromptResult,
    PROMPT_CODEC,
  );
  return { description, messages };
}

async function resolveReference(upstream: Upstream, ref: CompleteRequestParams["ref"]) {
  if (ref.type === "ref/resource") {
    const { server, localUri } = await resolveResourceUri(upstream, ref.uri);
    return { server, localRef: { ...ref, uri: localUri } };
  }
  const { server, localName } = resolvePromptName(upstream, ref.name);
  return { server, localRef: { ...ref, name: localName } };
}

export async function completeArgument(
  upstream: Upstream,
  { ref, argument, context }: CompleteRequestParams,
): Promise<CompleteResult> {
  const { server, localRef } = await resolveReference(upstream, ref);
  if (!server?.registration.mcpCapabilities?.completions) return { completion: { values: [] } };
  const params = { ref: localRef, argument, context };
  const { completion } = await upstream.sendRequest(
    server,
    "completion/complete",
    params,
    isSpecType.CompleteResult,
  );
  return { completion };
}
