import assert from "node:assert/strict";
import { testPlugin } from "bulkhead/testing";
import { z } from "zod";

async function getInstalledConfig(configSchema, config) {
  let installed;
  await testPlugin({ configSchema, install: (_host, parsed) => installed = parsed }, { config });
  return installed;
}

const Config = z.object({
  limit: z.number().default(5),
  servers: z.array(z.object({ url: z.string() })).optional(),
});

Deno.test("install gets the output of a library's configSchema", async () => {
  assert.deepEqual(await getInstalledConfig(Config, {}), { limit: 5 });
});

Deno.test("an unknown key is refused at any depth, unless the schema allows it", async () => {
  for (const schema of [Config, { ...z.toJSONSchema(Config, { io: "input" }) }]) {
    await assert.rejects(getInstalledConfig(schema, { servers: [{ url: "a", URL: "b" }] }), {
      message: 'Invalid plugin config. config.servers.0.URL: unknown key; did you mean "url"?',
    });
  }
  assert.deepEqual(await getInstalledConfig(Config.loose(), { other: 1 }), { limit: 5, other: 1 });
});

Deno.test("an undeclared enabled is accepted only when it is true", async () => {
  assert.deepEqual(await getInstalledConfig(Config.strict(), { enabled: true }), { limit: 5, enabled: true });
  await assert.rejects(getInstalledConfig(Config, { enabled: false }), /config\.enabled: unknown key/);
});

Deno.test("no config error quotes a value", async () => {
  const tokenSchemas = [
    z.number(),
    z.enum(["a"]),
    z.string().refine(() => false, { error: ({ input }) => `${input.toUpperCase().slice(0, 6)} is wrong` }),
    z.string().transform((text) => new URL(text)),
  ];
  for (const token of tokenSchemas) {
    await assert.rejects(getInstalledConfig(z.object({ token }), { token: "hunter2-secret" }), (error) => {
      assert.match(error.message, /^Invalid plugin config\. config/);
      assert.doesNotMatch(Deno.inspect(error), /hunter/i);
      return true;
    });
  }
});

Deno.test("a misspelt configSchema export is refused", async () => {
  await assert.rejects(testPlugin({ install() {}, config_schema: Config }), /did you mean "configSchema"/);
});

Deno.test("every bundled plugin and example refuses an unknown key, and a string for enabled", async () => {
  const examples = ["csv-report", "github-issues", "redactor", "shared-memory", "tool-policy"].map((name) =>
    `examples/${name}`
  );
  for (const directory of ["bookmarks", "chaos", "notes", "template", ...examples]) {
    const module = await import(`../../plugins/${directory}/mod.ts`);
    await assert.rejects(testPlugin(module, { config: { Deny: ["a"] } }), /config\.Deny: unknown key/);
    await assert.rejects(testPlugin(module, { config: { enabled: "yes" } }), /config\.enabled: /);
    await testPlugin(module, { config: { enabled: true } });
  }
});
