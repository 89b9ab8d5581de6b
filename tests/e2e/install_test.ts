import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { commitAll, writeFiles } from "../support/packages.ts";
import { inspectProcess, SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { copySource, makeAccount } from "../support/release.ts";
import { createClient, PASSWORD, ROOT, startServer } from "../support/server.ts";

const README = Deno.readTextFileSync(join(ROOT, "README.md"));
const getReadmeCommands = (heading) => README.split(`# ${heading}\n`)[1].match(/```sh\n(.*?)```/s)[1];

let account, repository, archive;
Deno.test.beforeAll(async () => {
  account = await makeAccount();
  repository = join(account.root, "repository");
  await copySource(repository);
  await commitAll(repository);
  await writeFiles(repository, { "deploy/.env": "POSTGRES_PASSWORD=secret", "src/draft.ts": "" });
  const options = { cwd: repository, encoding: "utf8", stdio: "pipe" };
  archive = execFileSync(Deno.execPath(), ["task", "package"], options).trim();
  await account.own();
});
Deno.test.afterAll(() => account[Symbol.asyncDispose]());

Deno.test("the archive has no tests, and nothing that was not committed", async () => {
  const names = await account.sh(`tar -tzf '${archive}'`);
  assert.match(names, /^bulkhead-[\d.]+\/main\.ts$/m);
  assert.doesNotMatch(names, /^[^/]+\/(tests\/|src\/draft\.ts|deploy\/\.env)/m);
});

for (const [index, heading] of ["From the archive", "From git"].entries()) {
  Deno.test(
    `the README's install ${heading.toLowerCase()} serves for an unprivileged user from a read-only directory`,
    { ignore: SKIP_WITHOUT_PROCFS },
    async () => {
      const home = join(account.root, `user ${index}`);
      const env = {
        HOME: home,
        PATH: `${home}/.local/bin:${account.env.PATH}`,
        REPOSITORY_URL: `file://${repository}`,
        // Empty at first. The second install shares them, to save time.
        DENO_DIR: join(account.root, "deno"),
        BULKHEAD_CACHE: join(account.root, "cache"),
      };
      await account.sh(`mkdir "$HOME"\n${getReadmeCommands(heading)}`, {
        env,
        cwd: join(repository, "dist"),
      });
      await account.sh(`chmod -R a-w "$HOME/.local"`, { env });

      await using server = await startServer(account, { args: ["bulkhead", "serve", "--port", "0"], env });
      const flags = inspectProcess(server.pid).args.filter((arg) => /^-(A|-allow|-permission)/.test(arg));
      assert.deepEqual(flags, ["--permission-set=launcher"]);
      const token = await account.sh(
        `echo '${PASSWORD}' | bulkhead users add ada --password-stdin >&2 && bulkhead tokens create ada`,
        { env },
      );
      const ada = createClient(server.url, token);
      const bookmark = { thread_id: "t", message_id: "m", label: heading, text: "Installed." };
      const { body: { id } } = await ada.action("community.bookmarks", "save", bookmark);
      assert.equal((await ada.action("community.bookmarks", "get", { id })).body.label, heading);
      const script = (await ada.get("/")).body.match(/\/static\/\w+\/main\.js/)[0];
      assert.equal((await ada.get(script)).status, 200);
      assert.equal((await server.stop()).code, 0);
    },
  );
}
