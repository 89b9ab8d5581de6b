import assert from "node:assert/strict";
import { cpSync, existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isAnyProcessAlive, listChildProcesses, PROBE } from "../support/launcher.ts";
import { findGatewayProcess } from "../support/processes.ts";
import { createClient, createHome, ROOT, startBulkhead, startServer, waitUntil } from "../support/server.ts";
import { signalProcess } from "../support/signal_child.ts";

const startProbeServer = (users = false) =>
  startBulkhead({ users, config: {}, files: { "extensions/probe.ts": PROBE } });

/** The server's children, and the directory of its sockets. */
function inspectServer(server) {
  const children = listChildProcesses(server.pid);
  assert.equal(children.length, 2);
  return {
    children,
    gateway: children.find(({ command }) => command.includes("gateway/main.ts")),
    sockets: dirname(children[0].command.match(/unix:([^, ]+)/)[1]),
  };
}

Deno.test("the first start makes a private home with a commented config, serves notes and bookmarks, and takes the README's plugin", async () => {
  await using home = await createHome();
  await Deno.remove(home.path);
  await using server = await startServer(home);
  assert.equal(Deno.statSync(home.path).mode & 0o777, 0o700);
  assert.equal(Deno.statSync(join(home.path, "config.yaml")).mode & 0o777, 0o600);
  assert.match(await Deno.readTextFile(join(home.path, "config.yaml")), /^# /);
  await waitUntil(() => /\/setup#token=/.test(server.stdout.join()), "the set-up link");
  const sandboxes = listChildProcesses(server.pid).flatMap(({ command }) =>
    command.match(/plugins\/(\w+)/)?.[1] ?? []
  );
  assert.deepEqual(sandboxes.sort(), ["bookmarks", "notes"]);

  const [, readmePlugin] = Deno.readTextFileSync(join(ROOT, "README.md")).match(/```ts\n(.*?)```/s);
  await Deno.writeTextFile(join(home.path, "extensions/clock.ts"), readmePlugin);
  await home.run(["reload"]);
  const { body } = await createClient(server.url, await home.addUser("maria")).tool("clock");
  assert.ok(Date.parse(JSON.parse(body.content)) > 0);
});

Deno.test("Ctrl-C, even delivered twice, drains calls, runs shutdown callbacks and leaves nothing", async () => {
  await using server = await startProbeServer(true);
  const { children, sockets } = inspectServer(server);
  const call = server.as("alice").action("probe", "wait", { ms: 500 });
  await server.waitForLog(/waiting/);
  Deno.kill(server.pid, "SIGINT");
  assert.equal((await server.stop("SIGINT")).code, 0);
  assert.equal((await call).status, 200);
  await server.waitForLog(/shut down in order/);
  assert(!isAnyProcessAlive(children) && !existsSync(sockets));
});

Deno.test("a later second signal ends a drain that is stuck", async () => {
  await using server = await startProbeServer();
  const { children, gateway } = inspectServer(server);
  Deno.kill(gateway.pid, "SIGSTOP");
  let hasExited = false;
  server.exited.then(() => hasExited = true);
  await waitUntil(
    () => hasExited || signalProcess(server.pid, "SIGTERM"),
    "the launcher to give up",
    20_000,
  );
  assert(!isAnyProcessAlive(children));
});

Deno.test("when the gateway dies the launcher cleans up and exits non-zero", async () => {
  await using server = await startProbeServer();
  const { children, gateway, sockets } = inspectServer(server);
  Deno.kill(gateway.pid, "SIGKILL");
  assert.equal((await server.exited).code, 1);
  await waitUntil(() => server.stderr.includes("The gateway ended unexpectedly (SIGKILL)."));
  assert(!isAnyProcessAlive(children) && !existsSync(sockets));
});

Deno.test("a gateway that dies during start-up is reported as the cause", async () => {
  const files = {
    "extensions/slow.ts":
      "export const install = () => new Promise((resolve) => setTimeout(resolve, 20_000));",
  };
  await using home = await createHome({ config: {}, files });
  const launcher = home.spawn(["serve", "--port", "0"]);
  Deno.kill((await waitUntil(() => findGatewayProcess(launcher), "the gateway")).pid, "SIGKILL");
  const { code, stderr } = await launcher.output();
  assert.equal(code, 1);
  assert.match(new TextDecoder().decode(stderr), /The gateway ended unexpectedly \(SIGKILL\)/);
});

Deno.test("kill -9 of the launcher leaves no process, and no pid for `reload` to signal", async () => {
  await using server = await startProbeServer();
  const { children, sockets } = inspectServer(server);
  await server.stop("SIGKILL");
  await waitUntil(() => !isAnyProcessAlive(children) && !existsSync(sockets), "the children to exit");

  // As if the pid had since been given to another program, which SIGHUP would end.
  const unrelatedProcess = new Deno.Command("sleep", { args: ["60"] }).spawn();
  const servers = join(server.home.path, "run/servers");
  await Deno.rename(join(servers, `${server.pid}`), join(servers, `${unrelatedProcess.pid}`));
  const { code, stderr } = await server.home.cli(["reload"]);
  unrelatedProcess.kill("SIGKILL");
  assert.deepEqual([code, (await unrelatedProcess.status).signal], [1, "SIGKILL"]);
  assert.match(stderr, /No server is running/);
});

Deno.test("a config error, a refused grant or a missing required plugin stops start-up", async () => {
  await using home = await createHome();
  const cases = {
    "plugins:\n  - use: a.ts\n    permisions: {}":
      /config.yaml:3: unknown key "permisions"; did you mean "permissions"\?\n$/,
    "plugins:\n  - use: a.ts\n    permissions: { read: [db] }":
      /config.yaml:2: the read grant .* covers Bulkhead's database/,
    "plugins:\n  - { use: a.ts, required: true }": /a.ts does not exist/,
  };
  for (const [config, expected] of Object.entries(cases)) {
    await home.configure(config);
    const { code, stdout, stderr } = await home.cli(["serve", "--port", "0"]);
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, expected);
  }
});

Deno.test("when the workspace fails to build, that is logged and the API serves", async () => {
  await using home = await createHome({ config: {} });
  const copy = join(home.root, "checkout");
  for (const name of ["deno.json", "deno.lock", "main.ts", "src", "static"]) {
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  }
  await Deno.writeTextFile(join(copy, "src/web/workspace/main.tsx"), "export {");
  const buildArgv = (args) => home.argv(args).slice(1).map((arg) => arg.replace(ROOT, copy));
  await using server = await startServer({
    ...home,
    spawn: (args) => home.spawn([], { args: buildArgv(args) }),
  });
  assert.match(
    (await server.waitForLog(/workspace is unavailable/)).error,
    /Cannot build src\/web\/workspace\/main.tsx/,
  );
  assert.equal((await server.as().get("/healthz")).status, 200);
});
