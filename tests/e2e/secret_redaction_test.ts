import assert from "node:assert/strict";
import { createProbeEntry } from "../support/faults.ts";
import { startBulkhead } from "../support/server.ts";

const env = { SERVICE_LOGIN: 'hunter2"config', SERVICE_TOKEN: "hunter2-granted" };
const ECHO_PLUGIN = `
const dump = (config) => JSON.stringify([config, Deno.env.get("SERVICE_TOKEN")]);
export function throws(host, config) { throw new Error("bad settings " + dump(config)); }
export function prints(host, config) { console.log("settings " + dump(config)); }
export function registers(host, config) { host.plugin({ namespace: config.login, title: "Echo" }); }`;

let server;
Deno.test.beforeAll(async () => {
  const echoEntries = ["throws", "registers", "prints"].map((name) => ({
    name,
    use: `./echo.ts:${name}`,
    config: { login: "user:${SERVICE_LOGIN}" },
    permissions: { env: ["SERVICE_TOKEN"] },
  }));
  const plugins = [...echoEntries, createProbeEntry({ key: "$SERVICE_TOKEN" })];
  server = await startBulkhead({ env, files: { "echo.ts": ECHO_PLUGIN }, config: { plugins } });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

Deno.test("a load error that echoes a plugin's secrets shows their variable names", async () => {
  const { body } = await server.as("admin").get("/api/extensions");
  assert.equal(body[0].error, 'Error: bad settings [{"login":"user:${SERVICE_LOGIN}"},"${SERVICE_TOKEN}"]');
  assert.equal(body[1].state, "failed");
  const logRecord = await server.waitForLog(/failed to load.*bad settings/);
  assert.doesNotMatch(JSON.stringify([body, logRecord]), /hunter2/);
});

Deno.test("secrets that a plugin prints are redacted in the log", async () => {
  const { message } = await server.waitForLog(/"message":"settings \[/);
  assert.equal(message, 'settings [{"login":"user:${SERVICE_LOGIN}"},"${SERVICE_TOKEN}"]');
});

Deno.test("a public error does not show a secret to the caller", async () => {
  const input = { error: "PublicError", message: `rejected ${env.SERVICE_TOKEN}` };
  const { body } = await server.as("alice").post("/api/plugins/probe/actions/throw", input);
  assert.equal(body.detail, "rejected ${SERVICE_TOKEN}");
});
