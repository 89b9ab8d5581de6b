import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createToolExtension } from "../support/launcher.ts";
import { openTerminal } from "../support/pty.ts";
import { createHome } from "../support/server.ts";

const EXTENSION = "../project/.bulkhead/extensions/local.ts";
const TRUST_PROMPT = /"local.ts"[^]*Trust them\?/;
const FLAG = "--trust-project-extensions";

const createProjectHome = (config = {}) =>
  createHome({ config, files: { [EXTENSION]: createToolExtension("from_project") } });

async function isPluginLoaded(home, args = [], options = {}) {
  const { plugins } = JSON.parse(await home.run(["audit", "--json", ...args], options));
  return plugins.some(({ scope, problem }) => scope === "project" && !problem);
}

Deno.test("the setting and the flag decide trust, and `never` overrides the flag", async () => {
  await using home = await createProjectHome({ extensions: { trust: "always" } });
  const createTrustOptions = (trust) => ({ env: { BULKHEAD_EXTENSIONS_TRUST: trust } });
  assert(await isPluginLoaded(home));
  assert(!await isPluginLoaded(home, [], createTrustOptions("ask")));
  assert(await isPluginLoaded(home, [FLAG], createTrustOptions("ask")));
  assert(!await isPluginLoaded(home, [FLAG], createTrustOptions("never")));
});

Deno.test("a remembered project is known by its real path, from any directory of its repository", async () => {
  await using home = await createProjectHome();
  await home.write("trust.json", JSON.stringify({ projects: [home.cwd] }));
  await home.write("../project/.git/HEAD", "");
  await home.write("../project/src/.keep", "");
  await home.write("../project/vendored/.bulkhead/extensions/other.ts", "");
  await Deno.symlink(home.cwd, join(home.root, "alias"));
  assert(await isPluginLoaded(home, [], { cwd: join(home.root, "alias/src") }));
  assert(!await isPluginLoaded(home, [], { cwd: join(home.cwd, "vendored") }));
});

Deno.test("a corrupt trust store trusts nothing", async () => {
  await using home = await createProjectHome();
  for (
    const text of [
      `{ "projects": ["${home.cwd}"`,
      `{ "projects": "${home.cwd}" }`,
      `{ "projects": ["${home.cwd}", 1] }`,
    ]
  ) {
    await home.write("trust.json", text);
    assert(!await isPluginLoaded(home), text);
  }
});

Deno.test("a project's extension may not be a link out of its .bulkhead directory", async () => {
  await using home = await createHome({
    config: {},
    files: { "private/mod.ts": "", "../project/mod.ts": "", "../project/.bulkhead/extensions/.keep": "" },
  });
  await Deno.symlink(join(home.path, "private"), join(home.cwd, ".bulkhead/extensions/link"));
  // The whole project would be its directory, with the user's own .env in it.
  await Deno.symlink("../..", join(home.cwd, ".bulkhead/extensions/root"));
  assert.equal((await home.run(["audit", FLAG])).match(/will not start: .* leaves the project/g).length, 2);
});

/** Answers the question, if there are keys for it, and waits for the chat's prompt. */
async function startChat(home, keys) {
  const terminal = openTerminal(home, ["chat"]);
  if (keys) {
    await terminal.waitForOutput(TRUST_PROMPT);
    await terminal.typeKeys(keys);
  }
  await terminal.waitForOutput(/> /);
  return terminal;
}

Deno.test("Esc at the trust prompt aborts start-up", async () => {
  await using home = await createProjectHome();
  await using terminal = openTerminal(home, ["chat"]);
  await terminal.waitForOutput(TRUST_PROMPT);
  await terminal.typeKeys("\x1b");
  await terminal.waitForOutput(/Start-up cancelled/);
  assert.equal((await terminal.exited).code, 1);
});

Deno.test("declining the trust prompt starts without the project's extensions", async () => {
  await using home = await createProjectHome();
  await using terminal = await startChat(home, "n");
  await terminal.typeKeys("/extensions\r/exit\r");
  await terminal.exited;
  assert.match(terminal.getScreenText(), /Skipped the extensions/);
  assert.doesNotMatch(terminal.getScreenText(), /from_project/);
});

Deno.test("trusting once covers only the current files, and is not stored", async () => {
  await using home = await createProjectHome();
  await using terminal = await startChat(home, "y");
  await terminal.typeKeys("/extensions\r");
  await terminal.waitForOutput(/from_project[^]*> /);
  await home.write(EXTENSION, createToolExtension("edited_later"));
  await terminal.typeKeys("/reload\r");
  await terminal.waitForOutput(/has changed since you trusted/);
  assert(!existsSync(join(home.path, "trust.json")));
});

Deno.test("serve and a headless chat never show the trust prompt", async () => {
  await using home = await createProjectHome();
  await using server = openTerminal(home, ["serve", "--port", "0"]);
  await server.waitForOutput(/project is not trusted[^]*listening on/);
  await server.typeKeys("\x03");
  assert.equal((await server.exited).code, 0);
  await using headless = openTerminal(home, ["chat", "-n", "hello"]);
  await headless.exited;
  assert.doesNotMatch(server.getScreenText() + headless.getScreenText(), TRUST_PROMPT);
});

Deno.test("remembering writes a private store, and the next start does not ask", async () => {
  await using home = await createProjectHome();
  await using _first = await startChat(home, "r");
  assert.equal(Deno.statSync(join(home.path, "trust.json")).mode & 0o777, 0o600);
  await using second = await startChat(home);
  await second.typeKeys("/extensions\r");
  await second.waitForOutput(/from_project/);
});
