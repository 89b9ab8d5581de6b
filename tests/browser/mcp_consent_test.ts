import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import {
  buildAuthorizationRequest,
  getPingStatus,
  postForm,
  registerClient,
} from "../support/oauth_client.ts";
import { PASSWORD, startBulkhead } from "../support/server.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  MARKUP,
  PHONE,
  submitForm,
  waitForText,
} from "../support/workspace.ts";

const test = createBrowserSuite(async (resources) => {
  const server = resources.use(await startBulkhead({ config: {} }));
  const callback = resources.use(
    Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => new Response("ok")),
  );
  const redirect_uri = `http://127.0.0.1:${callback.addr.port}/callback`;
  const { client_id } =
    (await registerClient(server.url, { client_name: MARKUP, redirect_uris: [redirect_uri] })).body;
  function buildRequest(overrides = {}) {
    const request = buildAuthorizationRequest(client_id, { redirect_uri, ...overrides });
    return { ...request, path: `/oauth/authorize${request.query}` };
  }
  return { server, buildRequest, redirectHost: new URL(redirect_uri).host };
});

async function clickForRedirect(page, name) {
  await getButton(page, name).click();
  await page.waitForURL(({ pathname }) => pathname === "/callback");
  return new URL(page.url()).searchParams;
}

test("a user signs in, allows a client, and revokes it on the account page", async (fixtures) => {
  const { openTab, server, buildRequest, redirectHost } = fixtures;
  const { path, verifier, parameters: { client_id } } = buildRequest();
  const page = await openTab({ path });
  await submitForm(page, { Username: "alice", Password: PASSWORD });
  await waitForText(page, MARKUP);
  await waitForText(page, redirectHost);
  await assertAccessibleInBothThemes(page);
  const code = (await clickForRedirect(page, "Allow")).get("code");
  const fields = { grant_type: "authorization_code", client_id, code, code_verifier: verifier };
  const tokens = (await postForm(server.url, "/oauth/token", fields)).body;
  assert.equal(await getPingStatus(server.url, tokens), 200);

  await page.goto(`${server.url}/workspace/account`);
  await getButton(page, `Revoke ${MARKUP}`).click();
  await getButton(page.getByRole("dialog"), "Revoke").click();
  await page.getByRole("list", { name: "Authorized clients" }).waitFor({ state: "detached" });
  assert.equal(await getPingStatus(server.url, tokens), 401);
});

test("a user denies a client in Chinese, on a phone", async ({ openTab, buildRequest }) => {
  const page = await openTab({ as: "alice", path: buildRequest().path, locale: "zh-CN", ...PHONE });
  assert.equal((await clickForRedirect(page, "拒绝")).get("error"), "access_denied");
});

test("an unregistered redirect URI gets an error, and no button to allow it", async ({ openTab, buildRequest }) => {
  const page = await openTab({
    as: "alice",
    path: buildRequest({ redirect_uri: "https://other.example/" }).path,
  });
  await waitForText(page.getByRole("alert"), "redirect_uri");
  assert.equal(await getButton(page, "Allow").count(), 0);
});

test("the account page gives each client's settings in its own format", async ({ openTab, server }) => {
  const page = await openTab({ as: "alice", path: "/workspace/account" });
  const url = `${server.url}/mcp`;
  const snippets = {
    Claude: url,
    ChatGPT: url,
    "Claude Code": `claude mcp add --transport http bulkhead '${url}'`,
    Cursor: JSON.stringify({ mcpServers: { bulkhead: { url } } }, null, 2),
    "VS Code": JSON.stringify({ servers: { bulkhead: { type: "http", url } } }, null, 2),
  };
  for (const [client, snippet] of Object.entries(snippets)) {
    await page.getByLabel("Client", { exact: true }).selectOption(client);
    await waitForText(page.locator("pre"), snippet);
  }
});
