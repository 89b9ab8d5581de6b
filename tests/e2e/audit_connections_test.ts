import assert from "node:assert/strict";
import { join } from "node:path";
import { createHome } from "../support/server.ts";

const OAUTH2 = {
  authorization_url: "https://tracker.example/authorize",
  token_url: "https://tracker.example/token",
  client_id: "client",
  client_secret: "hidden-client-secret",
  scopes: ["read"],
};

const createConfig = (tracker = {}, permissions = {}) => ({
  connections: {
    tracker: { origins: ["https://api.tracker.example"], oauth2: OAUTH2, ...tracker },
    maps: { origins: ["https://maps.example"], scope: "shared", query: "key", value: "hidden-value" },
  },
  plugins: [{ use: "./sync.ts", permissions: { connections: ["tracker"], ...permissions } }],
});
const createAuditHome = (config) =>
  createHome({ config, files: { "sync.ts": "export function install() {}" } });

Deno.test("audit shows where each credential goes and who uses it, and no secret", async () => {
  await using home = await createAuditHome(createConfig({}, { net: ["stats.example:443"] }));
  const text = await home.run(["audit", "--verbose"]);
  assert.match(text, /sent to +https:\/\/api.tracker.example, in the header authorization\n +used by +sync/);
  assert.match(text, /acts with +each user's tracker credential/);
  assert.match(text, /RISK +It can send what it reads with the "tracker" credential to stats.example:443/);
  assert.match(text, /enforced by +the egress proxy; /);
  assert.doesNotMatch(text + await home.run(["audit", "--json"]), /hidden-/);
});

Deno.test("audit --check fails for a new origin, token URL, scope or grant of a connection", async () => {
  await using home = await createAuditHome(createConfig());
  await home.write("baseline.json", await home.run(["audit", "--json"]));
  const oauth2 = { ...OAUTH2, token_url: "https://other.example/token", scopes: ["read", "write"] };
  const changes = { origins: ["https://other.example"], scope: "shared", oauth2 };
  await home.configure(createConfig(changes, { connections: ["tracker", "maps"] }));
  const { code, stdout, stderr } = await home.cli(["audit", "--check", join(home.path, "baseline.json")]);
  assert.equal(code, 1);
  const expectedLines = [
    "connection tracker gains origins: https://other.example",
    "connection tracker gains token_url: https://other.example/token",
    "connection tracker gains oauth_scopes: write",
    "connection tracker gains shared: true",
    "plugin sync gains connections: maps",
  ];
  for (const line of expectedLines) assert.ok((stdout + stderr).includes(line), line);
});
