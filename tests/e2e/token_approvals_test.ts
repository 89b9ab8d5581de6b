/** With `auth.tokens.pre_approved: admins`, a member's API token cannot approve a call in any way. */
import assert from "node:assert/strict";
import { obtainTokens, registerClient } from "../support/oauth_client.ts";
import { startBulkhead } from "../support/server.ts";
import { answerApproval, startRun } from "../support/threads.ts";
import { connectMcp, createToolFixtureEntry, readMarks, REVISIONS } from "../support/tools.ts";
import { createSignedInClient } from "../support/visitor.ts";

let server, aliceLogin;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({
    config: { auth: { tokens: { pre_approved: "admins" } }, plugins: [createToolFixtureEntry("kit")] },
  });
  aliceLogin = await createSignedInClient(server.url, "alice");
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const hasRun = async (label) => (await readMarks(server)).includes(label);

/** Calls a tool that needs approval from a client that accepts every request, and resolves to whether it ran. */
async function callAndAccept(user, revision) {
  await using mcp = await connectMcp(server, user, revision, { capabilities: { elicitation: {} } });
  mcp.setRequestHandler("elicitation/create", () => ({ action: "accept" }));
  const label = crypto.randomUUID();
  await mcp.callTool({ name: "risky", arguments: { label } });
  return await hasRun(label);
}

for (const revision of REVISIONS) {
  Deno.test(`on ${revision}, an admin's token and an OAuth grant can approve, and a member's token cannot`, async () => {
    const { client_id } = (await registerClient(server.url)).body;
    const grant = { token: (await obtainTokens(server.url, aliceLogin, client_id)).access_token };
    assert.equal(await callAndAccept(server.as("admin"), revision), true);
    assert.equal(await callAndAccept(grant, revision), true);
    assert.equal(await callAndAccept(server.as("alice"), revision), false);
  });
}

async function requestApproval(label) {
  const run = await startRun(server.as("alice"), { tool: { name: "risky", args: { label } } });
  return { run, approval: (await run.next("approval")).approval };
}

Deno.test("a run's approval is refused to a member's token, and stays open for their login", async () => {
  const { run, approval } = await requestApproval("approved");
  const { status, body } = await answerApproval(server.as("alice"), run.threadId, approval, true);
  assert.deepEqual([status, body.code, await hasRun("approved")], [403, "approval_refused", false]);
  assert.equal((await answerApproval(aliceLogin, run.threadId, approval, true)).status, 200);
  await run.finished;
  assert.equal(await hasRun("approved"), true);
});

Deno.test("a member's token can deny a call", async () => {
  const { run, approval } = await requestApproval("denied");
  assert.equal((await answerApproval(server.as("alice"), run.threadId, approval, false)).status, 200);
  await run.finished;
  assert.equal(await hasRun("denied"), false);
});
