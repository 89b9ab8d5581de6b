import assert from "node:assert/strict";
import { createClient, startBulkhead } from "../support/server.ts";

Deno.test("without auth.oidc, its routes answer 404 to an anonymous caller", async () => {
  await using server = await startBulkhead({ config: {} });
  for (const name of ["login", "callback"]) {
    assert.equal((await createClient(server.url).get(`/api/auth/oidc/${name}`)).status, 404);
  }
});
