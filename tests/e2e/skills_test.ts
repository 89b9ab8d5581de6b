import assert from "node:assert/strict";
import { startModel } from "../support/model.ts";
import { startBulkhead } from "../support/server.ts";
import { ensureConfig } from "../support/reload.ts";
import { runThread } from "../support/threads.ts";

const formatSkill = (name, description = `About ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\nSteps of ${name}.\n`;
const FILES = {
  "skills/pdf/SKILL.md": formatSkill("pdf"),
  "skills/pdf/references/forms.md": "Flatten the form.",
  "skills/pdf/logo.png": new Uint8Array([0x89, 0x50, 0]),
  "skills/csv/SKILL.md": formatSkill("csv"),
  "mount/mod.ts": `export function install(host) {
    for (const prefix of ["/skills/", "/skills/pdf/"]) {
      host.registerBackendRoute(prefix, { ls: () => [], read: () => "From the plugin.", write() {} });
    }
  }`,
};
const MOUNT_PLUGIN = { use: "./mount/mod.ts", permissions: { agent: ["routes"] } };

let model, config, server;

Deno.test.beforeAll(async () => {
  model = startModel();
  const agents = {
    default: { instructions: "Be brief." },
    bare: { instructions: "No tools.", tool_groups: [] },
  };
  config = { skills: ["./skills"], model: model.config, agents };
  server = await startBulkhead({ files: FILES, config });
});
Deno.test.beforeEach(() => ensureConfig(server, config));
Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

const callTool = async (name, args) => (await server.as("alice").tool(name, args)).body.content;
const readFile = (file_path) => callTool("read_file", { file_path });

/** Overwrites a file of `FILES`. Disposing of the result restores the file, and reloads. */
async function replaceFile(name, content) {
  await server.home.write(name, content);
  return {
    async [Symbol.asyncDispose]() {
      await server.home.write(name, FILES[name]);
      await server.home.run(["reload"]);
    },
  };
}

Deno.test("skills are listed by name after the instructions of each agent that can read them", async () => {
  model.otherwise = ({ body }) => body.messages[0].content;
  const getInstructions = async (agent) =>
    (await runThread(server.as("alice"), { message: "Hi", agent })).answer;
  assert.match(
    await getInstructions("default"),
    /^Be brief\.\n\n.*\/skills\/.*\n- csv: About csv\.\n- pdf: About pdf\.$/,
  );
  assert.equal(await getInstructions("bare"), "No tools.");
});

Deno.test("the file tools list, read and search a skill's files", async () => {
  assert.equal(await callTool("ls", { path: "/skills" }), "/skills/csv/\n/skills/pdf/");
  assert.match(await readFile("/skills/pdf/SKILL.md"), /Steps of pdf/);
  assert.match(await readFile("/skills/pdf/logo.png"), /not UTF-8 text/);
  assert.match(
    await callTool("grep", { pattern: "Flatten" }),
    /^\/skills\/pdf\/references\/forms\.md:1:/,
  );
});

Deno.test("the file tools cannot change a skill", async () => {
  const file_path = "/skills/pdf/SKILL.md";
  const calls = {
    write_file: { content: "" },
    edit_file: { old_string: "Steps", new_string: "" },
    delete: {},
  };
  for (const [name, args] of Object.entries(calls)) {
    assert.match(await callTool(name, { file_path, ...args }), /\/skills\/ is read-only/);
  }
});

Deno.test("a change to a skill applies on reload, and not before", async () => {
  await using _replacement = await replaceFile("skills/pdf/references/forms.md", "Changed.");
  assert.match(await readFile("/skills/pdf/references/forms.md"), /Flatten/);
  await server.home.run(["reload"]);
  assert.match(await readFile("/skills/pdf/references/forms.md"), /Changed/);
});

Deno.test("reload reports an invalid skill, and keeps the others", async () => {
  await using _replacement = await replaceFile("skills/csv/SKILL.md", "No frontmatter.");
  assert.match((await server.home.cli(["reload"])).stderr, /Skipped the skill .*csv: SKILL\.md must start/);
  assert.equal(await callTool("ls", { path: "/skills" }), "/skills/pdf/");
});

Deno.test("a plugin serves /skills/ only while no skill is configured", async () => {
  await ensureConfig(server, { ...config, plugins: [MOUNT_PLUGIN] });
  assert.match(await readFile("/skills/pdf/SKILL.md"), /Steps of pdf/);
  await server.home.configure({ plugins: [MOUNT_PLUGIN] });
  await server.home.run(["reload"]);
  assert.match(await readFile("/skills/pdf/SKILL.md"), /From the plugin/);
});
