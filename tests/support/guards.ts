/** Plugin sources and assertions for the tests of guards, approvals and revocation. */
import assert from "node:assert/strict";

/** A module whose `install` has this body. `addTool(name, more)` registers a tool that returns `label`. */
export const pluginSource = (body, label = "ran") =>
  `export async function install(host, config) {
    const addTool = (name, more) =>
      host.registerTool({ name, description: name, handler: () => ${JSON.stringify(label)}, ...more });
    const addActions = (namespace, handlers) => host.plugin({
      namespace, title: namespace, enabled: true,
      backend: Object.entries(handlers).map(([name, handler]) => ({ name, handler })),
    });
    ${body}
  }`;

export const WIPE_PLUGIN = pluginSource(`addTool("wipe");`);
export const SYNTAX_ERROR = "export function install( {";
export const REGISTER_VETO =
  `host.registerMiddleware({ name: "veto", wrapToolCall: () => ({ content: "vetoed", isError: true }) });`;

export async function assertNeedsApproval(user, toolName) {
  const { body } = await user.tool(toolName);
  assert.match(body.content, /needs a person's approval/);
}

export async function assertGuardMissing(user, pluginName) {
  const { status, body } = await user.tool("wipe");
  assert.equal(status, 503, JSON.stringify(body));
  assert.ok(body.detail.includes(`"${pluginName}"`), body.detail);
}

/** Writes `config`, and returns the result of `bulkhead reload`. */
export async function reloadWith({ home }, config) {
  await home.configure(config);
  return await home.cli(["reload"]);
}
