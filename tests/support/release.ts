/** Copies of the product outside the checkout, and a user without privileges to run them. */
import assert from "node:assert/strict";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { ROOT } from "./server.ts";

const NOBODY = 65534;
const NOT_SOURCE = [".git", ".cache", "dist", "node_modules"].map((name) => join(ROOT, name));
/** What Deno needs to reach the npm registry from this machine. */
const NETWORK =
  /^(NPM_CONFIG_REGISTRY|DENO_(CERT|TLS_CA_STORE)|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|\w+_PROXY)$/i;

export const copySource = (to) =>
  cp(ROOT, to, { recursive: true, filter: (path) => !NOT_SOURCE.includes(path) });

/** A scratch directory with its own `deno`, which is `nobody`'s when the tests run as root. */
export async function makeAccount() {
  const root = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-account-" }));
  const owner = Deno.uid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const bin = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-deno-" }));
  await Deno.chmod(bin, 0o755);
  // Ours may be in a directory that the user cannot enter.
  await Deno.link(Deno.execPath(), join(bin, "deno")).catch(() => cp(Deno.execPath(), join(bin, "deno")));
  const network = Object.entries(Deno.env.toObject()).filter(([name]) => NETWORK.test(name));

  const account = {
    root,
    env: {
      ...Object.fromEntries(network),
      HOME: root,
      PATH: `${bin}:/usr/bin:/bin`,
      NO_COLOR: "1",
      DENO_NO_UPDATE_CHECK: "1",
    },
    /** Runs a program with nothing of our environment. Has the shape that `serve` expects of a home. */
    spawn: ([program, ...args], { env = {}, cwd = root } = {}) =>
      new Deno.Command("/usr/bin/env", {
        args: [program, ...args],
        cwd,
        clearEnv: true,
        env: { ...account.env, ...env },
        stdin: "null",
        stdout: "piped",
        stderr: "piped",
        ...owner,
      }).spawn(),
    /** Runs a script that must succeed, and returns its output. */
    async sh(script, options = {}) {
      const { success, stdout, stderr } = await account.spawn(["sh", "-ec", script], options).output();
      assert(success, `${script}\n${new TextDecoder().decode(stderr)}`);
      return new TextDecoder().decode(stdout).trim();
    },
    /** Hands over what the test has put in the directory. */
    async own() {
      if (owner.uid) await new Deno.Command("chown", { args: ["-R", `${NOBODY}:${NOBODY}`, root] }).output();
    },
    async [Symbol.asyncDispose]() {
      await account.sh("chmod -R u+w .");
      for (const dir of [root, bin]) await Deno.remove(dir, { recursive: true });
    },
  };
  await account.own();
  return account;
}
