/** Each denial is tested with both layers, with the kernel's alone, and with Deno's alone. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { getPriority } from "node:os";
import { join } from "node:path";
import { denyFfi, LANDLOCK_ABI, removeDenoPermissions, SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { inspectProcess } from "../support/processes.ts";
import { reloadBySignal } from "../support/reload.ts";
import { createHome, getFixturePath, seedUsers, startServer, waitUntil } from "../support/server.ts";

const PROBE = Deno.readTextFileSync(getFixturePath("kernel/probe.ts"));
const KERNEL_DENIAL = /os error (13|18)|EACCES|EXDEV/;
const DENO_DENIAL = /NotCapable|Requires \w+ access/;
const LAYERS = [
  { title: "both layers", abi: LANDLOCK_ABI, hasDeno: true },
  { title: "Deno alone", abi: 0, hasDeno: true },
  ...[...new Set([LANDLOCK_ABI, 4, 1])].filter((abi) => abi > 0 && abi <= LANDLOCK_ABI)
    .map((abi) => ({ title: `kernel alone, ABI ${abi}`, abi, hasDeno: false })),
];

const listenOnLoopback = () => Deno.listen({ hostname: "127.0.0.1", port: 0 });

/** Serves the probe as `granted`, which has grants, and as `bare`, which has none. */
async function startProbes({ abi, hasDeno }) {
  await using resources = new AsyncDisposableStack();
  const files = {
    "in/note": "note",
    "out/sub/file": "",
    "outside/canary": "canary",
    "granted.ts": PROBE,
    "bare.ts": PROBE,
  };
  const home = resources.use(await createHome({ files }));
  const resolveHomePath = (name) => join(home.path, name);
  const [grantedPort, otherPort] = [0, 1].map(() => resources.use(listenOnLoopback()).addr.port);
  const unusedListener = listenOnLoopback();
  const freePort = unusedListener.addr.port;
  unusedListener.close();
  resources.use(Deno.listen({ transport: "unix", path: resolveHomePath("other.sock") }));
  if (abi > 0) await Deno.symlink(resolveHomePath("outside/canary"), resolveHomePath("out/link"));
  if (!hasDeno) removeDenoPermissions(home, abi);
  const createEntry = (name, permissions) => ({
    name,
    use: `${name}.ts`,
    config: { namespace: name },
    required: true,
    permissions,
  });
  const net = [`127.0.0.1:${grantedPort}`, `127.0.0.1:${freePort}`, `localhost:${grantedPort}`];
  const config = {
    sandbox: { kernel: abi > 0 ? "required" : "off" },
    plugins: [createEntry("granted", { read: ["in", "out"], write: ["out"], net }), createEntry("bare", {})],
  };
  await home.configure(config);
  const server = resources.use(await startServer(home, { tokens: await seedUsers(home) }));
  const callAction = async (plugin, action, payload) =>
    (await server.as("alice").action(plugin, action, payload)).body;
  const attemptOperation = (operation, target, plugin = "granted") =>
    callAction(plugin, "attempt", { operation, target });
  async function assertDenied(
    operation,
    target,
    { plugin, pattern = hasDeno ? DENO_DENIAL : KERNEL_DENIAL } = {},
  ) {
    const result = await attemptOperation(operation, target, plugin);
    assert.match(result.error ?? JSON.stringify(result), pattern, `${operation}: ${JSON.stringify(result)}`);
  }
  const ports = { grantedPort, otherPort, freePort };
  return Object.assign(resources.move(), {
    server,
    config,
    resolveHomePath,
    callAction,
    attemptOperation,
    assertDenied,
    ...ports,
  });
}

/** By the title of a layer. Each server starts at its first test. */
const probesByLayer = new Map();
Deno.test.afterAll(() =>
  Promise.all(probesByLayer.values().map(async (probes) => (await probes).disposeAsync()))
);

const getProbes = (layer) => probesByLayer.getOrInsertComputed(layer.title, () => startProbes(layer));

function testLayers(title, runTest, isApplicable = (_layer) => true) {
  for (const layer of LAYERS.filter(isApplicable)) {
    Deno.test(`${title} (${layer.title})`, { ignore: layer.abi > 0 && SKIP_WITHOUT_LANDLOCK }, async () => {
      await runTest(await getProbes(layer));
    });
  }
}
const hasKernel = ({ abi }) => abi > 0;
const requireAbi = (minimum) => ({ abi, hasDeno }) => hasDeno || abi >= minimum;

testLayers(
  "a plugin uses its grants and time zones",
  async ({ attemptOperation, resolveHomePath, grantedPort }) => {
    assert.deepEqual(await attemptOperation("read", resolveHomePath("in/note")), { value: "note" });
    assert.deepEqual(await attemptOperation("write", resolveHomePath("out/new")), { value: null });
    assert.deepEqual(await attemptOperation("remove", resolveHomePath("out/new")), { value: null });
    assert.deepEqual(await attemptOperation("connect", grantedPort), { value: null });
    assert.deepEqual(await attemptOperation("time_zone", "Asia/Tokyo"), { value: "09:00:00" });
  },
);

testLayers(
  "a plugin copies a directory into a write grant",
  async ({ attemptOperation, resolveHomePath }) => {
    assert.deepEqual(await attemptOperation("copy", [resolveHomePath("in"), resolveHomePath("out/copy")]), {
      value: null,
    });
    assert.equal(await Deno.readTextFile(resolveHomePath("out/copy/note")), "note");
  },
  ({ hasDeno }) => !hasDeno,
);

testLayers(
  "a plugin renames a file between directories of a write grant",
  async ({ attemptOperation, resolveHomePath }) => {
    assert.deepEqual(
      await attemptOperation("rename", [resolveHomePath("out/sub/file"), resolveHomePath("out/file")]),
      { value: null },
    );
  },
  requireAbi(2),
);

testLayers(
  "a plugin reads nothing outside its policy",
  async ({ assertDenied, resolveHomePath }) => {
    for (const name of ["outside/canary", "config.yaml"]) await assertDenied("read", resolveHomePath(name));
    await assertDenied("import", `file://${resolveHomePath("outside/canary")}`);
    await assertDenied("list", resolveHomePath("db"));
    await assertDenied("read", resolveHomePath("in/note"), { plugin: "bare" });
  },
);

testLayers(
  "a plugin changes nothing outside its write grant",
  async ({ assertDenied, attemptOperation, resolveHomePath }) => {
    for (const name of ["outside/canary", "in/note"]) {
      const { mode, size } = await Deno.stat(resolveHomePath(name));
      for (const operation of ["write", "truncate", "remove", "chmod"]) {
        await assertDenied(operation, resolveHomePath(name));
      }
      await assertDenied("link", [resolveHomePath(name), resolveHomePath("out/hard_link")]);
      await attemptOperation("open_truncating", resolveHomePath(name));
      assert.partialDeepStrictEqual(await Deno.stat(resolveHomePath(name)), { mode, size });
    }
    await assertDenied("write", resolveHomePath("outside/new"));
    await assertDenied("symlink", [resolveHomePath("outside/canary"), resolveHomePath("out/new_link")]);
  },
);

testLayers(
  "a symbolic link does not lead out of a grant",
  async ({ assertDenied, resolveHomePath }) => {
    for (const operation of ["read", "write", "truncate", "chmod"]) {
      await assertDenied(operation, resolveHomePath("out/link"), { pattern: KERNEL_DENIAL });
    }
    assert.equal(await Deno.readTextFile(resolveHomePath("outside/canary")), "canary");
  },
  hasKernel,
);

testLayers("a plugin starts no process and signals no other", async ({ assertDenied, server }) => {
  await assertDenied("run", Deno.execPath());
  await assertDenied("signal", server.pid);
});

testLayers("a plugin without a net grant connects to no port", async ({ assertDenied, grantedPort }) => {
  await assertDenied("connect", grantedPort, { plugin: "bare" });
});

testLayers("a plugin connects to no port but the granted ones", async ({ assertDenied, otherPort }) => {
  await assertDenied("connect", otherPort);
}, requireAbi(4));

testLayers(
  "a plugin connects to no other Unix socket",
  async ({ assertDenied, resolveHomePath }) => {
    await assertDenied("connect_unix", resolveHomePath("other.sock"));
  },
  requireAbi(9),
);

testLayers(
  "a plugin is told that it cannot listen on a granted address",
  async ({ callAction, freePort }) => {
    for (const api of ["serve", "http", "dgram"]) {
      assert.match(await callAction("granted", "listen", { api, port: freePort }), /cannot listen/);
    }
  },
);

testLayers(
  "a nested Worker cannot listen on a granted address",
  async ({ assertDenied, resolveHomePath, freePort }) => {
    for (const operation of ["listen", "bind_udp"]) {
      await assertDenied(operation, freePort, {
        pattern: KERNEL_DENIAL,
      });
    }
    await assertDenied("listen_unix", resolveHomePath("out/new.sock"));
    assert.ok(!existsSync(resolveHomePath("out/new.sock")));
  },
  hasKernel,
);

testLayers("the resolver reads the hosts file", async ({ attemptOperation }) => {
  assert.deepEqual(await attemptOperation("lookup", "localhost"), { value: "127.0.0.1" });
}, ({ hasDeno }) => !hasDeno);

testLayers("a sandbox's session has a lower CPU priority", async ({ callAction }) => {
  const path = `/proc/${await callAction("bare", "pid")}/autogroup`;
  await waitUntil(() => Deno.readTextFileSync(path).endsWith(" nice 5\n"));
}, ({ hasDeno }) => hasDeno && existsSync("/proc/self/autogroup"));

testLayers("a sandbox has a lower CPU priority than the launcher", async ({ callAction, server }) => {
  assert.ok(getPriority(await callAction("bare", "pid")) > getPriority(server.pid));
}, ({ abi, hasDeno }) => abi > 0 && hasDeno);

testLayers("the log says which kernel features are active", async ({ server }) => {
  const { features } = await server.waitForLog(/kernel confinement/);
  const isOff = (await Deno.readTextFile(join(server.home.path, "config.yaml"))).includes("off");
  assert.match(features, isOff ? /^inactive \(sandbox.kernel is off\)$/ : /^Landlock ABI \d+, seccomp/);
}, ({ hasDeno }) => hasDeno);

Deno.test("where the confinement step cannot run, auto warns and serves", async () => {
  await using home = await createHome({ config: {} });
  denyFfi(home);
  await using server = await startServer(home);
  assert.partialDeepStrictEqual(await server.waitForLog(/kernel confinement.*inactive/), { level: "warn" });
});

Deno.test("where the confinement step cannot run, required refuses to start", async () => {
  await using home = await createHome({ config: { sandbox: { kernel: "required" } } });
  denyFfi(home);
  await assert.rejects(startServer(home), /sandbox.kernel is required, but/);
});

/** Adds a plugin with `permissions` to the server of `probes`, and resolves to the log line of its failed load. */
async function readLoadFailure({ server, config }, permissions) {
  await server.home.write("refused.ts", "export function install() {}");
  await reloadBySignal(server, {
    ...config,
    plugins: [...config.plugins, { use: "refused.ts", permissions }],
  });
  const record = await server.waitForLog(/Landlock (is inactive|can allow)/);
  await reloadBySignal(server, config);
  return JSON.stringify(record);
}

testLayers("without Landlock, a grant that contains a link out of it is refused", async (probes) => {
  await Deno.mkdir(probes.resolveHomePath("linked"));
  await Deno.symlink("../config.yaml", probes.resolveHomePath("linked/link"));
  assert.match(
    await readLoadFailure(probes, { read: ["linked"] }),
    /linked\/link is a symbolic link that leaves the granted directory/,
  );
}, ({ title }) => title === "Deno alone");

testLayers("under Landlock, a write grant of a missing path is refused", async (probes) => {
  assert.match(await readLoadFailure(probes, { write: ["missing"] }), /missing does not exist.*Create it/);
}, ({ abi, hasDeno }) => abi > 0 && hasDeno);

Deno.test(
  "a stopped sandbox ends when the launcher is killed",
  { ignore: SKIP_WITHOUT_LANDLOCK },
  async () => {
    await using probes = await getProbes(LAYERS[0]);
    probesByLayer.delete(LAYERS[0].title);
    const pid = await probes.callAction("bare", "pid");
    Deno.kill(pid, "SIGSTOP");
    await probes.server.stop("SIGKILL");
    await waitUntil(() => !inspectProcess(pid), "the sandbox to end");
  },
);
