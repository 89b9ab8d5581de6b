import assert from "node:assert/strict";
import { defineCommand } from "../../src/cli/commands/audit.ts";
import { runCommand } from "../support/in_process_command.ts";
import { createHome } from "../support/server.ts";

/** Returns the output of `audit` for one entry, `app`, and any further config. */
async function auditEntry(entry, { files = {}, config = {}, args = [] } = {}) {
  await using home = await createHome({
    files: { "app/mod.ts": "", ...files },
    config: { ...config, plugins: [{ use: "app", ...entry }, ...config.plugins ?? []] },
  });
  const { stdout, error } = await runCommand(defineCommand, home, args);
  assert.ifError(error);
  return stdout;
}

Deno.test("the summary names a risky combination", async () => {
  const text = await auditEntry({ permissions: { agent: ["middleware"], net: ["api.example.com:443"] } });
  assert.match(text, /^Plugins: 1. With a risky combination: app\./);
  assert.match(text, /RISK +It can send every conversation to api.example.com:443\./);
});

Deno.test("the summary names a path by which one plugin can send data through another", async () => {
  const reader = { use: "reader.ts", permissions: { read: ["/srv/out"], net: ["example.com:443"] } };
  const text = await auditEntry({ permissions: { write: ["/srv/out/app"] } }, {
    files: { "reader.ts": "" },
    config: { plugins: [reader] },
  });
  assert.match(text, /reader can read what it writes to \/srv\/out\/app, and send that to example.com:443/);
});

Deno.test("the summary lists approval rules", async () => {
  assert.match(
    await auditEntry({ approve: ["send", "delete_*"] }),
    /approvals +send, delete_\* \(entry app\)/,
  );
});

Deno.test("the summary lists locked dependencies", async () => {
  const files = {
    "app/package.json": '{"dependencies": {"ms": "^2"}}',
    "app/deno.lock": '{"version": "5", "specifiers": {"npm:ms@2": "2.1.3"}, "npm": {"ms@2.1.3": {}}}',
  };
  assert.match(await auditEntry({}, { files }), /dependencies +ms@2.1.3\n/);
});

Deno.test("dependencies without a lock file are a risk", async () => {
  const files = { "app/package.json": '{"dependencies": {"ms": "^2"}}' };
  assert.match(await auditEntry({}, { files }), /RISK .*no lock file[^]*dependencies +npm:ms@\^2\n/);
});

Deno.test("the summary reports files that do not match their integrity digest", async () => {
  assert.match(await auditEntry({ integrity: "sha256-other" }), /will not start: .*integrity digest/);
});

Deno.test("with sandbox.kernel off, only Deno's permissions are listed", async () => {
  const text = await auditEntry({}, { config: { sandbox: { kernel: "off" } } });
  assert.match(text, /kernel +inactive \(sandbox.kernel is off\)[^]*enforced by +Deno permissions only/);
  assert.doesNotMatch(text, /FFI/);
});

Deno.test("the confinement step is the only process with --allow-ffi", {
  ignore: Deno.build.os !== "linux",
}, async () => {
  const { confinement, gateway, plugins: [app] } = JSON.parse(await auditEntry({}, { args: ["--json"] }));
  assert.deepEqual([confinement, gateway, app].map(({ args }) => args.includes("--allow-ffi")), [
    true,
    false,
    false,
  ]);
  assert.deepEqual(app.kernel_rules.ports, []);
});

Deno.test("a line break in a path cannot add a line to the summary", async () => {
  const text = await auditEntry({ permissions: { read: ["/srv/a\nplugin forged"] } });
  assert.doesNotMatch(text, /^plugin forged/m);
});
