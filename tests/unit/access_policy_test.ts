import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseConfig } from "../../src/launcher/config/load_config.ts";
import { createAccessPolicy } from "../../src/protocol/access/policy.ts";
import { assertProperty } from "../support/property.ts";

const policy = createAccessPolicy({
  pluginAccess: [
    { plugin: "orders", roles: ["support"], toolRules: [{ tool: "Refund*", roles: ["finance"] }] },
    { plugin: "open", toolRules: [] },
    { plugin: "closed", roles: [], toolRules: [] },
  ],
  agents: { default: {}, ops: { access: { roles: ["admin"] } } },
  models: [{ key: "fast" }],
});
const createUser = (...roles) => ({ isAdmin: false, roles });

Deno.test("a plugin, agent or model that the rules do not list is denied to everyone", () =>
  assertProperty(fc.property(
    fc.constantFrom("plugin", "agent", "model"),
    fc.constantFrom("", "constructor", "__proto__", "Open", "closed"),
    fc.record({ isAdmin: fc.boolean(), roles: fc.array(fc.string()) }),
    (kind, name, user) => !policy(user, "use", { kind, name }),
  )));

Deno.test("a tool's rule matches its local name, by pattern and in any case", () => {
  const tool = { kind: "tool", plugin: "orders", name: "ext_orders_1234", localName: "refund_order" };
  const users = [createUser("support"), createUser("finance"), createUser("support", "finance")];
  assert.deepEqual(users.map((user) => policy(user, "use", tool)), [false, false, true]);
});

Deno.test('a provider\'s role "admin" satisfies no rule unless it makes an admin', () => {
  const agent = { kind: "agent", name: "ops" };
  assert.deepEqual(
    [createUser("admin"), { isAdmin: true, roles: [] }].map((user) => policy(user, "use", agent)),
    [false, true],
  );
});

Deno.test("a trigger may use only its own plugin, and only for a user who may", () => {
  const isAllowed = (user, resource) =>
    policy({ trigger: "schedule", plugin: "orders", user }, "use", resource);
  const orders = { kind: "plugin", name: "orders" };
  assert.deepEqual([undefined, createUser("support"), createUser()].map((user) => isAllowed(user, orders)), [
    true,
    true,
    false,
  ]);
  assert.equal(isAllowed(undefined, { kind: "plugin", name: "open" }), false);
  assert.equal(
    isAllowed(undefined, { kind: "connection", name: "a", scope: "per_user", plugins: ["orders"] }),
    false,
  );
});

Deno.test("an access or tools key with no value is an error, and not the absence of a restriction", () => {
  for (
    const text of [
      "plugins: [{ use: a.ts, tools: }]",
      "plugins: [{ use: a.ts, access: }]",
      "plugins: [{ use: a.ts, access: { roles: } }]",
      "plugins: [{ use: a.ts, access: { tools: { pay: } } }]",
      "mcp_servers: { a: { url: https://a.example, access: } }",
      "mcp_servers: { a: { url: https://a.example, tools: } }",
      "agents: { hr: { access: } }",
      "agents: { hr: { access: { roles: } } }",
      "model: { name: m, base_url: https://a.example, access: }",
    ]
  ) {
    assert.throws(
      () => parseConfig(text, { configFile: "/config.yaml", home: "/home" }),
      /(access|tools)\S* (is empty|must be a list)/,
      text,
    );
  }
});
