import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import * as fc from "fast-check";
import { convertClientEntry } from "../../src/cli/mcp/import/convert_entry.ts";
import { escapeLiteral } from "../../src/cli/mcp/server_draft.ts";
import { interpolateVariables } from "../../src/launcher/config/interpolation.ts";
import { assertProperty } from "../support/property.ts";

const createLocal = (args, env = {}) => ({ command: "npx", args: ["-y", "kit", ...args], env });
const createRemote = (suffix, headers = {}) => ({ url: `https://acme.example/mcp${suffix}`, headers });

/** Where even a dictionary word must be treated as a secret. */
const PASSWORD_POSITIONS = [
  (secret) => createLocal([], { API_KEY: secret }),
  (secret) => createLocal([], { GITHUB_TOKEN: secret }),
  (secret) => createLocal([], { ANYTHING: secret }),
  (secret) => createLocal([], { DB_URL: `postgres://app:${secret}@db.example/app` }),
  (secret) => createLocal([], { DB_URL: `postgres://app:${secret}@\${env:HOST}/app` }),
  (secret) => createLocal([], { DB_HOST: `Server=db;Password=${secret}` }),
  (secret) => createLocal([], { REGION: `\${TOKEN:-${secret}}` }),
  (secret) => createLocal([], { HEADERS: JSON.stringify({ Authorization: `Bearer ${secret}` }) }),
  (secret) => createLocal([secret]),
  (secret) => createLocal(["--api-key", secret]),
  (secret) => createLocal([`--password=${secret}`]),
  (secret) => createLocal(["-p", secret]),
  (secret) => createLocal([`-p${secret}`]),
  (secret) => createLocal(["--user", `app:${secret}`]),
  (secret) => createLocal([`redis://:${secret}@cache.example:6379`]),
  (secret) => createLocal([`https://acme.example/?anything=${secret}`]),
  (secret) => createRemote(`?token=${secret}&key=${secret}`),
  (secret) => createRemote(`?${secret}`),
  (secret) => createRemote(`?key-${secret}`),
  (secret) => createRemote(`#${secret}`),
  (secret) => createRemote(`/${secret}/sse`, { Authorization: "Bearer x" }),
  (secret) => createLocal([], { API_URL: `https://acme.example/v1/${secret}` }),
  (secret) => createLocal([`/${secret}`]),
  (secret) => createRemote("", { Authorization: `Bearer ${secret}`, Cookie: `id=${secret}` }),
  (secret) => createRemote("", { Authorization: `Basic ${secret}`, "X-Anything": secret }),
  (secret) => ({ url: `https://app:${secret}@acme.example/mcp` }),
  (secret) => ({ ...createRemote(""), auth: { CLIENT_ID: "app", CLIENT_SECRET: secret } }),
  (secret) => ({
    command: "npx",
    args: ["mcp-remote", "https://acme.example", "--header", `X-Key: ${secret}`],
  }),
  (secret) => ({ command: "npx", args: [`--token=${secret}`, "kit"] }),
  (secret) => ({ command: "docker", args: ["run", "-e", `TOKEN=${secret}`] }),
  (secret) => ({ command: "env", args: [`TOKEN=${secret}`, "npx", "kit"] }),
  (secret) => ({ command: `npx kit --token ${secret}` }),
  (secret) => ({ command: "npx", args: secret, note: secret }),
];
/** Where only a generated key can be told from a setting. */
const KEY_POSITIONS = [
  (secret) => createLocal([], { REGION: secret }),
  (secret) => createLocal(["--profile", secret]),
  (secret) => createLocal([`--${secret}`]),
  (secret) => createLocal([], { [secret]: "" }),
];

const keyArbitrary = fc.tuple(
  fc.constantFrom("", "sk-", "ghp_", "xoxb-"),
  fc.nat(),
  fc.constantFrom("hex", "base64", "base64url"),
).map(([prefix, seed, encoding]) => prefix + createHash("sha256").update(`${seed}`).digest(encoding));
const passwordArbitrary = fc.stringMatching(/^[a-z0-9]{0,4}[!#$%&*+/?@^]{0,2}$/).map((prefix) =>
  `x${prefix}marigold`
);

/** The draft has all that the command writes and prints of an entry. */
function assertSecretOmitted(raw, fragment) {
  const context = { workspaceDirectory: "/srv", usedVariables: new Set(), usedConnections: new Set() };
  let output;
  try {
    output = JSON.stringify(convertClientEntry("acme", raw, context));
  } catch (error) {
    assert.equal(error.name, "Error");
    output = error.message;
  }
  assert.ok(!output.toLowerCase().includes(fragment.toLowerCase()), `${JSON.stringify(raw)} gave ${output}`);
}

Deno.test("no imported password reaches a draft or an error", () =>
  assertProperty(fc.property(passwordArbitrary, (password) => {
    for (const createEntry of PASSWORD_POSITIONS) assertSecretOmitted(createEntry(password), "marigold");
  })));

Deno.test("no imported key reaches a draft or an error", () =>
  assertProperty(fc.property(keyArbitrary, (key) => {
    for (const createEntry of [...PASSWORD_POSITIONS, ...KEY_POSITIONS]) {
      assertSecretOmitted(createEntry(key), key.slice(12, 22));
    }
  })));

Deno.test("escaped text is literal in the config", () =>
  assertProperty(fc.property(fc.string({ unit: fc.constantFrom(..."${}A:-") }), (text) => {
    assert.equal(interpolateVariables(escapeLiteral(text), () => "expanded").value, text);
  })));
