import assert from "node:assert/strict";
import { storeBackend } from "bulkhead";
import { testPlugin } from "bulkhead/testing";

const handler = () => {};
const TOOL = { name: "wipe", description: "Wipes.", handler };
const BACKEND = { ls: handler, read: handler, write: handler };
const registerContribution = (host, change) =>
  host.plugin({ namespace: "a", title: "A", tools: [TOOL], ...change });

class Guard {
  name = "guard";
  toolCallCount = 0;
  beforeModel() {}
  isAllowed() {}
}

class Files {
  files = new Map();
  ls() {}
  read() {}
  write() {}
  readFile() {}
}

const UNKNOWN_KEY_CASES = [
  ["needs_approval", 'mean "approval"', (host) => host.registerTool({ ...TOOL, needs_approval: true })],
  ["dangerous", "the keys are name,", (host) => host.registerTool({ ...TOOL, dangerous: true })],
  [
    "aproval",
    'mean "approval"',
    (host) => host.registerTool(Object.assign(Object.create({ aproval: "required" }), TOOL)),
  ],
  ["enable", 'mean "enabled"', (host) => registerContribution(host, { enable: true })],
  [
    "adminOnly",
    "the keys are",
    (host) => registerContribution(host, { backend: [{ name: "a", handler, adminOnly: true }] }),
  ],
  ["secret", "the keys are", (host) => registerContribution(host, { fields: [{ key: "a", secret: true }] })],
  [
    "manifest",
    "the keys are",
    (host) => registerContribution(host, { frontend: { module: "a", code: "1", manifest: "a" } }),
  ],
  [
    "check",
    "the keys are",
    (host) => host.registerMiddleware({ name: "a", beforeModel: handler, check: handler }),
  ],
  ["remove", "the keys are", (host) => host.registerBackendRoute("/a/", { ...BACKEND, remove: handler })],
  ["Delete", 'mean "delete"', (host) =>
    host.registerBackendRoute(
      "/a/",
      new class extends Files {
        Delete() {}
      }(),
    )],
  ["share", 'mean "shared"', () => storeBackend({ share: true })],
];

for (const [key, hint, install] of UNKNOWN_KEY_CASES) {
  Deno.test(`the unknown key ${key} is refused with a hint`, async () => {
    await assert.rejects(testPlugin(install), new RegExp(`Unknown key "${key}" in .*${hint}`));
  });
}

Deno.test("a class's misnamed hook is refused, even beside a valid hook", async () => {
  for (
    const name of [
      "wrapToolcall",
      "wrap_tool_call",
      "awrap_tool_call",
      "warpToolCall",
      "onToolCall",
      "preToolUse",
      "wrapTool",
    ]
  ) {
    class Misnamed extends Guard {
      [name]() {}
    }
    await assert.rejects(
      testPlugin((host) => host.registerMiddleware(Misnamed)),
      new RegExp(`Unknown key "${name}"`),
    );
  }
});

Deno.test("a hook that is static or not a function is refused", async () => {
  class Static extends Guard {
    static wrapToolCall() {}
  }
  await assert.rejects(testPlugin((host) => host.registerMiddleware(Static)), /must not be static/);
  const middleware = { name: "a", beforeModel: handler, wrapToolCall: [handler] };
  await assert.rejects(testPlugin((host) => host.registerMiddleware(middleware)), /must be a function/);
});

Deno.test("classes keep their own state and helper methods", async () => {
  const { registration } = await testPlugin((host) => {
    host.registerMiddleware(Guard);
    host.registerBackendRoute("/a/", new Files());
  });
  assert.deepEqual(registration.middleware[0].hooks, ["beforeModel"]);
  assert.deepEqual(registration.routes[0].operations, ["ls", "read", "write"]);
});
