import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createHome, ROOT } from "../support/server.ts";

function getDenoDirectory() {
  const { stdout } = new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync();
  return JSON.parse(new TextDecoder().decode(stdout)).denoDir;
}

const runAudit = async (home, args = [], options = {}) =>
  JSON.parse(await home.run(["audit", "--json", ...args], options));
const listSources = ({ plugins }) => plugins.map(({ scope, name }) => `${scope} ${name}`);

Deno.test("audit says in words what a plugin could read and where it could send it, and starts nothing", async () => {
  await using home = await createHome({
    env: { API_TOKEN: "hunter2" },
    files: { "a.ts": "", "extensions/\x1b[2Jb.ts": "" },
    config: {
      plugins: [{
        use: "a.ts",
        ui: "trusted",
        config: { token: "$API_TOKEN" },
        permissions: { read: ["/srv/reports"], env: ["API_TOKEN"], net: ["api.example.com:443"], data: true },
      }],
    },
  });
  const before = [...Deno.readDirSync(home.path)];
  const text = await home.run(["audit", "--verbose"]);
  for (
    const phrase of [
      "equals every permission",
      "It can read /srv/reports.",
      "It can read the variable API_TOKEN.",
      "It can send whatever it reads to api.example.com:443.",
      "It has no network",
      "ui: trusted",
      "memory_mb=256",
      "--allow-env=API_TOKEN",
    ]
  ) assert(text.includes(phrase), phrase);
  assert(!text.includes("\x1b"));
  assert.doesNotMatch(text + JSON.stringify(await runAudit(home)), /hunter2/);
  assert.deepEqual([...Deno.readDirSync(home.path)], before);
});

Deno.test("audit puts every flag beyond the defaults, and every output channel, into words", async () => {
  await using home = await createHome({
    files: { "client/mod.ts": "", "client/package.json": "{}", "guard.ts": "" },
    config: {
      plugins: [
        { use: "client", permissions: { net: ["api.example.com"] } },
        { use: "guard.ts", permissions: { write: ["out"], agent: ["middleware"] } },
      ],
    },
  });
  const [client, guard] = (await runAudit(home)).plugins;
  assert.match(client.args.join(" "), /--allow-read=\S*,<npm-packages>/);
  assert.match(client.summary.join(), /every file in its directory.*its npm packages/);
  assert.match(guard.summary.join(), /its own file.*no network.*files that it may change.*to other tools/);
  assert.doesNotMatch(guard.summary.join(), /npm packages/);
});

Deno.test("the summary of the starter config fits one screen, without flags", async () => {
  await using home = await createHome();
  const text = await home.run(["audit"]);
  assert(text.split("\n").length <= 24, text);
  assert.match(text, /plugin notes .*\n +reads .*\n +sends to +no host\n +enforced by +Deno permissions/);
  assert.doesNotMatch(text, /--allow/);
});

Deno.test("two runs print the same JSON", async () => {
  await using home = await createHome();
  assert.deepEqual(await runAudit(home), await runAudit(home));
});

Deno.test("sources load in order: home, extra_paths, -e, config entries, the project", async () => {
  const names = [
    "extensions/z.ts",
    "../user/y.ts",
    "../project/x.ts",
    "../project/w.ts",
    "v.ts",
    "../project/.bulkhead/extensions/u.ts",
  ];
  await using home = await createHome({
    files: Object.fromEntries(names.map((name) => [name, ""])),
    config: { extensions: { extra_paths: ["~/y.ts"] }, plugins: [{ use: "v.ts" }] },
  });
  const args = ["-e", "x.ts", "--extension", "./w.ts", "--trust-project-extensions"];
  const env = { HOME: join(home.root, "user"), DENO_DIR: getDenoDirectory() };
  const expected = ["home z", "extra_paths y", "command_line x", "command_line w", "record v", "project u"];
  assert.deepEqual(listSources(await runAudit(home, args, { env })), expected);
  assert.deepEqual(
    listSources(await runAudit(home, args, { env: { ...env, BULKHEAD_EXTENSIONS: "false" } })),
    [],
  );
});

Deno.test("--config names another file, whose directory relative paths start from", async () => {
  await using home = await createHome({
    files: {
      "../project/etc/other.yaml": "server: { port: 1 }\nplugins: [{ use: a.ts }]",
      "../project/etc/a.ts": "",
    },
  });
  const { gateway, plugins: [plugin] } = await runAudit(home, ["--config", "etc/other.yaml"], {
    env: { PORT: "2" },
  });
  assert.match(gateway.args.join(), /127\.0\.0\.1:2,/);
  assert.equal(plugin.problem, null);
  const { code, stderr } = await home.cli(["--config", "absent.yaml", "serve"]);
  assert.equal(code, 1);
  assert.match(stderr, /Cannot read the config file: .*absent\.yaml/);
  assert(!existsSync(join(home.path, "config.yaml")));
});

Deno.test("under `deno task`, paths start from the user's working directory", async () => {
  await using home = await createHome({ config: {}, files: { "../project/mine.ts": "" } });
  const { stdout } = await new Deno.Command("env", {
    args: [
      "-u",
      "INIT_CWD",
      Deno.execPath(),
      "task",
      "--config",
      join(ROOT, "deno.json"),
      "bulkhead",
      "audit",
      "--json",
      "-e",
      "mine.ts",
    ],
    cwd: home.cwd,
    env: home.env,
  }).output();
  const [{ source }] = JSON.parse(new TextDecoder().decode(stdout)).plugins;
  assert.equal(source, join(home.cwd, "mine.ts"));
});

Deno.test("a bad override, or a config that is not UTF-8, is named", async () => {
  await using home = await createHome({ config: {} });
  const getErrorOutput = async (args, env = {}) => (await home.cli(args, { env })).stderr;
  assert.match(await getErrorOutput(["serve", "--port", "http"]), /--port must be a whole number/);
  assert.match(
    await getErrorOutput(["audit"], { BULKHEAD_EXTENSIONS_TRUST: "yes" }),
    /BULKHEAD_EXTENSIONS_TRUST must be one of/,
  );
  await home.write("config.yaml", Uint8Array.of(0xff, 0xfe, 0x23, 0x00));
  assert.match(await getErrorOutput(["audit"]), /config.yaml: this file is not UTF-8/);
});
