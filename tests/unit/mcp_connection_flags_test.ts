import assert from "node:assert/strict";
import { resolveConnectionFlags } from "../../src/cli/mcp/connection_flags.ts";

const ORIGIN = "https://api.example.com";
const CONFIGURED = { api: { origins: [ORIGIN] }, files: { origins: ["https://files.example.com"] } };

Deno.test("each --connection of a local server sets its variable", () => {
  const settings = resolveConnectionFlags({ connection: ["A=api", "B=files"] }, CONFIGURED);
  assert.deepEqual(settings.placeholders, { A: { connection: "api" }, B: { connection: "files" } });
  assert.deepEqual(settings.definitions, {});
});

Deno.test("a remote server's new connection has the server's origin", () => {
  const settings = resolveConnectionFlags({ connection: ["other"] }, CONFIGURED, `${ORIGIN}/mcp`);
  assert.deepEqual(settings, {
    placeholders: {},
    connection: "other",
    definitions: { other: { origins: [ORIGIN] } },
  });
});

Deno.test("ambiguous or incomplete connection flags are refused", () => {
  for (
    const [flags, url, expected] of [
      [{ connection: ["api"] }, undefined, /VARIABLE=CONNECTION/],
      [{ connection: ["A=other"] }, undefined, /--origin URL defines it/],
      [{ connection: ["A=files"], origin: [ORIGIN] }, undefined, /other origins: https:..files/],
      [{ origin: [ORIGIN] }, undefined, /exactly one --connection/],
      [{ connection: ["A=one", "B=two"], origin: [ORIGIN] }, undefined, /exactly one --connection/],
      [{ connection: ["A=api"] }, ORIGIN, /remote server/],
      [{ connection: ["api", "files"] }, ORIGIN, /remote server/],
    ]
  ) assert.throws(() => resolveConnectionFlags(flags, CONFIGURED, url), expected);
});
