/** What the tests of tools, middleware and MCP share. */
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createClient, getFixturePath } from "./server.ts";

/** A `plugins:` entry for a fixture of tests/fixtures/tools. */
export const createToolFixtureEntry = (file, overrides = {}) => ({
  name: file,
  use: getFixturePath(`tools/${file}.ts`),
  ...overrides,
});

export const getShortHash = (text) => createHash("sha256").update(text).digest("hex").slice(0, 12);
/** The name under which a tool of kit.ts's `acme.kit` namespace is offered. */
export const getKitToolName = (name) => `ext_acme_kit_${name}_${getShortHash(`acme.kit:${name}`)}`;

/** The labels of the calls that reached kit.ts. */
export const readMarks = async (server) => (await server.as("alice").action("acme.kit", "marks")).body;

async function callToolForContent(isError, user, name, args) {
  const { status, body } = await user.tool(name, args);
  assert.equal(status, 200, JSON.stringify(body));
  assert.equal(body.is_error, isError, body.content.slice(0, 500));
  return body.content;
}

/** Calls a tool over HTTP, and returns the content of the success or error that it must give. */
export const assertToolSucceeds = (user, name, args = {}) => callToolForContent(false, user, name, args);
export const assertToolFails = (user, name, args = {}) => callToolForContent(true, user, name, args);

export async function createPreApprovedUser(server) {
  const token = await server.home.run(["tokens", "create", "alice", "--pre-approved"]);
  return createClient(server.url, token);
}

/** The official client on the given protocol revision. `clientOptions` are its own. */
export async function connectMcp(server, user, revision, { path = "/mcp", ...clientOptions } = {}) {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const options = revision < "2026" ? {} : { versionNegotiation: { mode: { pin: revision } } };
  const mcp = new Client({ name: "test", version: "1" }, { ...options, ...clientOptions });
  const requestInit = { headers: { authorization: `Bearer ${user.token}` } };
  await mcp.connect(new StreamableHTTPClientTransport(new URL(server.url + path), { requestInit }));
  assert.equal(mcp.getNegotiatedProtocolVersion(), revision);
  return Object.assign(mcp, { [Symbol.asyncDispose]: () => mcp.close() });
}

export const REVISIONS = ["2025-11-25", "2026-07-28"];
