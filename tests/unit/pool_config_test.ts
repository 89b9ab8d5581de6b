import assert from "node:assert/strict";
import { listRevokedGrants } from "../../src/gateway/plugins/revocation.ts";
import { getDefaultMaxProcesses } from "../../src/launcher/config/process_limit.ts";
import { MIB } from "../../src/lib/units.ts";
import { getUserDirectory } from "../../src/protocol/user_directories.ts";
import { createHome } from "../support/server.ts";
import { parseTestConfig, planTestDeployment } from "../support/planning.ts";

const parseEntry = (entry) =>
  parseTestConfig({ path: "/no-such-home" }, { plugins: [{ use: "a.ts", ...entry }] }).plugins[0];

Deno.test("limits.processes defaults to 1 with a data or write grant, and otherwise to 4", () => {
  const getProcessLimit = (entry) => parseEntry(entry).limits.processes;
  assert.equal(getProcessLimit({}), 4);
  assert.equal(getProcessLimit({ permissions: { data: true } }), 1);
  assert.equal(getProcessLimit({ permissions: { write: ["/srv/out"] } }), 1);
  assert.equal(getProcessLimit({ permissions: { data: true }, limits: { processes: 3 } }), 3);
});

Deno.test("an invalid isolation is refused with its choices", () => {
  assert.throws(() => parseEntry({ isolation: "user" }), /isolation must be one of shared, per_user/);
});

Deno.test("the default of sandbox.max_processes is one for each 128 MB, and at least 4", () => {
  assert.deepEqual([256, 4096].map((megabytes) => getDefaultMaxProcesses(megabytes * MIB)), [4, 32]);
});

Deno.test("sandbox.max_processes reaches the deployment", async () => {
  await using home = await createHome({});
  const { deployment } = await planTestDeployment(home, { sandbox: { max_processes: 7 } });
  assert.equal(deployment.maxProcesses, 7);
});

Deno.test("a write grant under per_user needs shared_store", async () => {
  await using home = await createHome({ files: { "a.ts": "" } });
  const planWithGrants = (permissions) =>
    planTestDeployment(home, { plugins: [{ use: "a.ts", isolation: "per_user", permissions }] });
  await assert.rejects(planWithGrants({ write: ["/srv/out"] }), /different users exchange data/);
  await planWithGrants({ write: ["/srv/out"], shared_store: true });
});

Deno.test("a user's directory is outside the plugin's own", () => {
  assert.equal(getUserDirectory("/data/notes", "local"), "/data/.users/notes/local");
});

Deno.test("a user id that is not one lower-case path segment is refused", () => {
  for (const userId of ["", ".", "..", "a/b", "a,b", "a\n", "Alice", "a".repeat(65), null, ["a"]]) {
    assert.throws(() => getUserDirectory("/data/notes", userId), /user id .* is invalid/s);
  }
});

Deno.test("removing shared_store from a per_user plugin is a revocation", () => {
  const previous = parseEntry({ isolation: "per_user", permissions: { shared_store: true } });
  const current = parseEntry({ isolation: "per_user" });
  assert.deepEqual(listRevokedGrants(previous, current), ["permissions.shared_store"]);
});

Deno.test("changing isolation to per_user is a revocation, and changing it back is not", () => {
  const [shared, perUser] = [parseEntry({}), parseEntry({ isolation: "per_user" })];
  assert.deepEqual([listRevokedGrants(shared, perUser), listRevokedGrants(perUser, shared)], [
    ["isolation"],
    [],
  ]);
});
