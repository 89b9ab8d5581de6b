import assert from "node:assert/strict";
import { createClient, PASSWORD } from "./server.ts";
import { createCookieClient, createSignedInClient } from "./visitor.ts";

/** Adds a member over HTTP to a server with the seeded accounts, and returns a client with their API token. */
export async function inviteUser({ url }, username) {
  const admin = await createSignedInClient(url, "admin");
  const { body: link } = await admin.post("/api/admin/users", { username });
  const user = createCookieClient(url);
  await user.post("/api/auth/link", { token: link.url.split("#token=")[1], password: PASSWORD });
  const { status, body } = await user.post("/api/auth/tokens", { name: "test", expires_in_days: null });
  assert.equal(status, 200, JSON.stringify(body));
  return createClient(url, body.token);
}
