import assert from "node:assert/strict";
import { join } from "node:path";
import { buildSandboxCommand } from "../../src/launcher/isolation/deno_flags.ts";
import { createSandboxPolicy } from "../../src/launcher/policy/sandbox_policy.ts";
import { buildGatewayCommand } from "../../src/launcher/processes/trusted_commands.ts";
import { getGatewaySettings } from "../../src/launcher/config/gateway_settings.ts";
import {
  createTestPaths,
  parseTestConfig,
  planTestDeployment,
  setEnvironmentVariables,
} from "../support/planning.ts";
import { createHome, ROOT } from "../support/server.ts";

const FILES = { "code/a/mod.ts": "", "code/b.ts": "" };
const planWithGrants = (home, permissions, rest = {}) =>
  planTestDeployment(home, {
    plugins: [{ use: "code/a", permissions }, { use: "code/b.ts", enabled: false }],
    ...rest,
  });
const listAllowed = ({ args }, kind) =>
  args.find((arg) => arg.startsWith(`--allow-${kind}`))?.split("=")[1].split(",");

Deno.test("a plugin with no grants may read its code and the runtime, and use its socket", async () => {
  await using home = await createHome({ files: FILES });
  const { sandboxes: [directory, file] } = await planTestDeployment(home, {
    plugins: [{ use: "code/a" }, { use: "code/b.ts" }],
  });
  const [socket] = listAllowed(directory.command, "write");
  assert.match(socket, /link\.sock$/);
  assert.deepEqual(directory.command.args.filter((arg) => arg.startsWith("--allow")), [
    `--allow-read=/runtime,${home.path}/code/a,${socket}`,
    `--allow-write=${socket}`,
    `--allow-net=unix:${socket}`,
  ]);
  assert.equal(listAllowed(file.command, "read")[1], `${home.path}/code/b.ts`);
});

Deno.test("a policy is plain data that determines the whole command", async () => {
  await using home = await createHome({ files: { ...FILES, "code/a/package.json": "{}" } });
  const { sandboxes: [{ policy, command }] } = await planWithGrants(home, { data: true, net: ["a.example"] });
  assert.deepEqual(buildSandboxCommand(JSON.parse(JSON.stringify(policy))), command);
});

Deno.test("a path with a comma never becomes two grants", async () => {
  await using home = await createHome({ files: FILES });
  const { sandboxes: [{ policy }] } = await planWithGrants(home, {});
  assert.throws(() => buildSandboxCommand({ ...policy, packagesDirectory: "/a,/b" }), /has a comma/);
});

Deno.test("granted paths are real, even through a dangling link to what does not exist yet", async () => {
  await using home = await createHome({ files: FILES });
  await Deno.symlink(home.cwd, join(home.path, "link"));
  await Deno.symlink("link/../later", join(home.path, "dangling"));
  const { sandboxes: [{ command }] } = await planWithGrants(home, {
    read: ["link/new/file"],
    write: ["dangling/x"],
  });
  assert(listAllowed(command, "read").includes(`${home.cwd}/new/file`));
  assert(listAllowed(command, "write").includes(`${home.root}/later/x`));
});

Deno.test("no grant may reach Bulkhead's own files, another plugin's data or the system's", async () => {
  await using home = await createHome({ files: FILES });
  await Deno.symlink(join(home.path, "db"), join(home.cwd, "innocent"));
  await Deno.symlink("missing/../innocent", join(home.cwd, "roundabout"));
  const cases = [
    ["/", /config/],
    [".", /config/],
    ["config.yaml", /config/],
    ["db/bulkhead.db", /is inside Bulkhead's database/],
    ["../project/innocent", /database/],
    ["../project/roundabout", /database/],
    ["trust.json", /trust store/],
    ["plugin-data/b", /other plugins' data/],
    ["run", /other plugins' data/],
    ["/proc/1", /other processes/],
    ["/dev/shm", /other processes/],
    ["/sys", /other processes/],
    ["/db", /an import could turn/],
    ["/plugin-data/b", /an import could turn/],
    ["/run", /an import could turn/],
    ["/srv/a,/etc", /comma/],
  ];
  for (const [path, expectedError] of cases) {
    for (const kind of ["read", "write"]) {
      await assert.rejects(
        planWithGrants(home, { [kind]: [path] }),
        ({ message }) => /config.yaml:2: the /.test(message) && expectedError.test(message),
        path,
      );
    }
  }
});

Deno.test("the usual short paths of a container can be granted", async () => {
  await using home = await createHome({ files: FILES });
  const { sandboxes: [{ spec }] } = await planWithGrants(home, { read: ["/data", "/run/secrets"] });
  assert.equal(spec.permissions.read.length, 2);
});

Deno.test("no grant may cover the directory of the sockets", async () => {
  const home = { path: "/no-such-home" };
  const temp = join(createTestPaths(home).sockets, "..");
  await assert.rejects(planWithGrants(home, { read: [temp] }), /covers Bulkhead's socket/);
});

Deno.test("code may be read but never written", async () => {
  const trusted = JSON.stringify({ projects: ["/srv/remembered"] });
  await using home = await createHome({ files: { ...FILES, "trust.json": trusted } });
  const { deno, denoDir } = createTestPaths(home);
  const onPath = Deno.env.get("PATH").split(":").at(-1);
  const code = [
    "code/a/state",
    "code/b.ts",
    "extensions/new.ts",
    "plugins",
    "more",
    "cache/builds",
    "/srv/remembered",
  ];
  for (const path of [...code, `${ROOT}/src`, deno, `${denoDir}/npm`, onPath]) {
    const rest = { extensions: { extra_paths: ["more"] } };
    await planWithGrants(home, { read: [path] }, rest);
    await assert.rejects(planWithGrants(home, { write: [path] }, rest), /code|PATH/, path);
  }
  await planWithGrants(home, { write: ["code/a-output", "../project"] });
});

Deno.test("a net grant is a host, and never the database's", async () => {
  await using home = await createHome({ files: FILES });
  const validHosts = ["api.example.com", "api.example.com:443", "*.example.com", "10.1.2.3:80", "[::1]:80"];
  assert.deepEqual(
    listAllowed((await planWithGrants(home, { net: validHosts })).sandboxes[0].command, "net").slice(0, -1),
    validHosts,
  );
  const invalidHosts = [
    "*",
    "*:80",
    "*.",
    ":80",
    "a,b",
    "unix:/x",
    "unix:1",
    "vsock:1:2",
    "https://a.example",
    "a:99999",
    "0.0.0.0/0",
  ];
  for (const host of invalidHosts) {
    await assert.rejects(planWithGrants(home, { net: [host] }), /is not a host/, host);
  }

  const hostsByDatabaseUrl = {
    "postgres://u@db.example.com/x": ["DB.example.com.", "db.example.com:5432", "*.example.com"],
    "postgres://u@a:1,localhost:6000/x": ["a", "127.0.0.1:6000", "[::1]", "0.0.0.0"],
    "postgres:///x?host=b&port=7": ["b:7"],
  };
  for (const [url, hosts] of Object.entries(hostsByDatabaseUrl)) {
    await planWithGrants(home, { net: ["db.example.com:443", "localhost:80"] }, { storage: { url } });
    for (const host of hosts) {
      await assert.rejects(planWithGrants(home, { net: [host] }, { storage: { url } }), /database/, host);
    }
  }
});

Deno.test("an env grant names one variable that neither configures Deno nor opens the database", async () => {
  await using home = await createHome({ files: FILES });
  using _ = setEnvironmentVariables({ GRANTS_URL: "postgres://u:hunter2@db/x" });
  const rest = { storage: { url: "$GRANTS_URL" } };
  await planWithGrants(home, { env: ["API_TOKEN", "NODE_ENV", "TZ"] }, rest);
  for (
    const name of [
      "*",
      "AWS_*",
      "A,B",
      "A=hunter2",
      "DENO_DIR",
      "NODE_OPTIONS",
      "LD_PRELOAD",
      "https_proxy",
      "GRANTS_URL",
    ]
  ) {
    await assert.rejects(
      planWithGrants(home, { env: [name] }, rest),
      ({ message }) => /the env grant/.test(message) && !/hunter2/.test(message),
      name,
    );
  }
});

Deno.test("a sandbox inherits granted variables, and proxy and CA variables only with a net grant", () => {
  const home = { path: "/no-such-home" };
  const host = {
    hostPaths: createTestPaths(home),
    environment: { A: "1", B: "2", https_proxy: "p", SSL_CERT_FILE: "c" },
  };
  const listInherited = (permissions) => {
    const [plugin] = parseTestConfig(home, { plugins: [{ use: "a", permissions }] }).plugins;
    const { env } = buildSandboxCommand(createSandboxPolicy(host, plugin, "/runtime"));
    return Object.keys(host.environment).filter((name) => name in env);
  };
  assert.deepEqual(listInherited({ env: ["A"] }), ["A"]);
  assert.deepEqual(listInherited({ net: ["a.example"] }), ["https_proxy", "SSL_CERT_FILE"]);
});

Deno.test("the gateway may reach its address, the model, the database and the identity provider", () => {
  const config = parseTestConfig({ path: "/no-such-home" }, {
    server: { host: "::", port: 81 },
    storage: { url: "postgres://u@db/x?sslrootcert=/certs/ca.pem" },
    model: { name: "m", base_url: "https://model.example/v1" },
    auth: { oidc: { issuer: "https://id.example", client_id: "c", extra_hosts: ["keys.example:443"] } },
  });
  const { sockets } = config.hostPaths;
  const buildCommand = (options) =>
    buildGatewayCommand(
      { hostPaths: config.hostPaths, environment: { SECRET: "1" } },
      getGatewaySettings(config, options),
    );
  const server = buildCommand({});
  const [link, remote, http] = ["link", "remote", "http"].map((name) => `unix:${sockets}/${name}.sock`);
  assert.deepEqual(listAllowed(server, "net"), [
    link,
    remote,
    "[::]:81",
    "db:5432",
    "model.example:443",
    "id.example:443",
    "keys.example:443",
  ]);
  assert.deepEqual(listAllowed(server, "read"), [
    `${ROOT}/src`,
    `${ROOT}/static`,
    "/no-such-home/cache/builds",
    sockets,
    "/certs/ca.pem",
  ]);
  assert.deepEqual(listAllowed(server, "write"), [sockets]);
  assert.equal(server.args.filter((arg) => arg.startsWith("--allow")).length, 3);
  assert.equal(server.env.SECRET, undefined);
  assert.deepEqual(listAllowed(buildCommand({ terminal: { preApproved: false } }), "net"), [
    link,
    remote,
    http,
    "db:5432",
    "model.example:443",
  ]);
});

Deno.test("no plugin has a sys permission, even with npm dependencies and a net grant", async () => {
  await using home = await createHome({ files: FILES });
  const getSysGrants = async (net) =>
    listAllowed((await planWithGrants(home, { net })).sandboxes[0].command, "sys");
  assert.equal(await getSysGrants(["a.example"]), undefined);
  await home.write("code/a/package.json", "{}");
  assert.equal(await getSysGrants([]), undefined);
  assert.equal(await getSysGrants(["a.example"]), undefined);
});

Deno.test("the gateway inherits no V8 flag from the launcher", () => {
  const config = parseTestConfig({ path: "/no-such-home" }, {});
  const { args, env } = buildGatewayCommand(
    { hostPaths: config.hostPaths, environment: { DENO_V8_FLAGS: "--expose-gc" } },
    getGatewaySettings(config),
  );
  assert.deepEqual([args.filter((arg) => arg.includes("expose-gc")), env.DENO_V8_FLAGS], [[], undefined]);
});
