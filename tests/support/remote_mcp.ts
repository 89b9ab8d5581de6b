/** A hosted MCP server and its authorization server, mocked at their wire format. */
import { createHash } from "node:crypto";

const encoder = new TextEncoder();
const EVENT_STREAM = { "content-type": "text/event-stream" };
const formatEvent = (message) => encoder.encode(`data: ${JSON.stringify(message)}\n\n`);
const createTool = (name) => ({ name, description: `The ${name} tool.`, inputSchema: { type: "object" } });

function createEndlessResponse(contentType, prefix) {
  const chunk = encoder.encode("x".repeat(1 << 16));
  const body = new ReadableStream({
    start: (stream) => stream.enqueue(encoder.encode(prefix)),
    pull: (stream) => stream.enqueue(chunk),
  });
  return new Response(body, { headers: { "content-type": contentType } });
}

/** The responses of the tools that misbehave. */
const FAULTS = {
  endless_json: () => createEndlessResponse("application/json", '{"a":"'),
  endless_event: () => createEndlessResponse("text/event-stream", "data: "),
  many_values: (id) => Response.json({ jsonrpc: "2.0", id, result: { values: Array(300_000).fill(0) } }),
  no_response: () => new Response(": bye\n\n", { headers: EVENT_STREAM }),
  http_error: () => new Response("Bad gateway", { status: 502 }),
};

/**
 * Serves Streamable HTTP with sessions at any path, and the older transport at `/sse`. `/oauth` needs a token from
 * its authorization server, which approves `remote.account`. `/keyed` needs any `Authorization`. `/hang` never answers.
 */
export function startRemoteServer({ port = 0 } = {}) {
  const stopController = new AbortController();
  const legacyStreams = new Map();
  const codes = new Map();

  function createResult({ method, params }, request, account) {
    if (method === "initialize") {
      return {
        protocolVersion: "2025-06-18",
        capabilities: { tools: { listChanged: true } },
        serverInfo: { name: "mock", version: "1" },
      };
    }
    if (method === "tools/list") {
      return { tools: [...remote.toolNames, ...account ? [`of_${account}`] : []].map(createTool) };
    }
    const { authorization, "x-region": region, "mcp-session-id": session } = Object.fromEntries(
      request.headers,
    );
    remote.calls.push({ authorization, region, session, account });
    return { content: [{ type: "text", text: JSON.stringify({ ...params.arguments, authorization }) }] };
  }

  const createMessage = (message, request, account) => ({
    jsonrpc: "2.0",
    id: message.id,
    result: createResult(message, request, account),
  });

  async function handleStreamable(request, account) {
    let session = request.headers.get("mcp-session-id");
    if (session && !remote.sessions.has(session)) return new Response(null, { status: 404 });
    if (request.method === "DELETE") {
      return new Response(null, { status: remote.sessions.delete(session) && 204 });
    }
    if (request.method === "GET") {
      return new Response(
        new ReadableStream({ start: (stream) => void remote.sessions.set(session, stream) }),
        { headers: EVENT_STREAM },
      );
    }
    const message = await request.json();
    if (message.id === undefined) return new Response(null, { status: 202 });
    if (!session && message.method !== "initialize") return new Response("No session", { status: 400 });
    if (message.method === "initialize") remote.sessions.set(session = crypto.randomUUID(), undefined);
    const toolName = message.params?.name;
    if (toolName in FAULTS) return FAULTS[toolName](message.id);
    if (toolName === "add_tool") {
      remote.toolNames.push("added");
      remote.sessions.get(session).enqueue(
        formatEvent({ jsonrpc: "2.0", method: "notifications/tools/list_changed" }),
      );
    }
    return new Response(formatEvent(createMessage(message, request, account)), {
      headers: { ...EVENT_STREAM, "mcp-session-id": session },
    });
  }

  function openLegacyStream(stream) {
    const id = crypto.randomUUID();
    legacyStreams.set(id, stream);
    stream.enqueue(encoder.encode(`event: endpoint\ndata: /messages?id=${id}\n\n`));
  }

  function issueTokens(account) {
    const [access_token, refresh_token] = [crypto.randomUUID(), crypto.randomUUID()];
    remote.accessTokens.set(access_token, account);
    remote.refreshTokens.set(refresh_token, account);
    return Response.json({ access_token, refresh_token, token_type: "Bearer", expires_in: 600 });
  }

  const routes = {
    "/hang": () => new Promise(() => {}),
    "/sse": ({ method }) =>
      method === "GET"
        ? new Response(new ReadableStream({ start: openLegacyStream }), { headers: EVENT_STREAM })
        : new Response(null, { status: 405 }),
    async "/messages"(request, query) {
      const message = await request.json();
      if (message.id !== undefined) {
        legacyStreams.get(query.get("id")).enqueue(formatEvent(createMessage(message, request)));
      }
      return new Response(null, { status: 202 });
    },
    "/keyed": (request) =>
      request.headers.has("authorization") ? handleStreamable(request) : new Response(null, { status: 401 }),
    "/oauth"(request) {
      const account = remote.accessTokens.get(request.headers.get("authorization")?.replace("Bearer ", ""));
      const headers = { "www-authenticate": `Bearer resource_metadata="${remote.origin}/metadata"` };
      return account ? handleStreamable(request, account) : new Response(null, { status: 401, headers });
    },
    "/metadata": () =>
      Response.json({ resource: `${remote.origin}/oauth`, authorization_servers: [remote.issuer] }),
    "/.well-known/oauth-authorization-server": () =>
      Response.json({
        issuer: remote.origin,
        authorization_endpoint: `${remote.origin}/authorize`,
        token_endpoint: `${remote.origin}/token`,
        registration_endpoint: `${remote.origin}/register`,
        response_types_supported: ["code"],
      }),
    "/register": async (request) =>
      Response.json({ ...await request.json(), client_id: "registered" }, { status: 201 }),
    "/authorize"(_request, query) {
      codes.set(query.get("code_challenge"), remote.account);
      return Response.redirect(`${query.get("redirect_uri")}?code=c&state=${query.get("state")}`);
    },
    async "/token"(request) {
      const form = new URLSearchParams(await request.text());
      const challenge = createHash("sha256").update(form.get("code_verifier") ?? "").digest("base64url");
      const account = codes.get(challenge) ?? remote.refreshTokens.get(form.get("refresh_token"));
      const isValid = account && form.get("resource") === `${remote.origin}/oauth`;
      return isValid ? issueTokens(account) : Response.json({ error: "invalid_grant" }, { status: 400 });
    },
  };

  const server = Deno.serve(
    { hostname: "127.0.0.1", port, signal: stopController.signal, onListen() {} },
    (request) => {
      const { pathname, searchParams } = new URL(request.url);
      remote.requestCount++;
      return routes[pathname]?.(request, searchParams) ?? handleStreamable(request);
    },
  );
  server.unref();
  const origin = `http://127.0.0.1:${server.addr.port}`;
  const remote = {
    origin,
    issuer: origin,
    account: undefined,
    toolNames: ["echo", "add_tool", ...Object.keys(FAULTS)],
    calls: [],
    requestCount: 0,
    /** Each session's notification stream, by its id. */
    sessions: new Map(),
    /** The account of each token. */
    accessTokens: new Map(),
    refreshTokens: new Map(),
    [Symbol.dispose]: () => stopController.abort(),
  };
  return remote;
}
