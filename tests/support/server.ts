/** Starts the real product in a temporary home, and talks to it through public commands and routes only. */
import assert from "node:assert/strict";
import { createHash, scryptSync } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { cp } from "node:fs/promises";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "node:sqlite";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { signalChild } from "./signal_child.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url)).replace(/\/$/, "");
export const PASSWORD = "correct horse battery";
const CACHE = join(ROOT, ".cache");

export const getFixturePath = (path) => join(ROOT, "tests/fixtures", path);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Polls until `probe` returns a truthy value, and returns it. */
export async function waitUntil(probe, description = String(probe), timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(25)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Timed out after ${timeoutMs} ms waiting for ${description}`);
}

export const findExecutable = (program) =>
  [...Deno.env.get("PATH").split(":"), "/usr/sbin"].map((dir) => join(dir, program)).find((path) =>
    existsSync(path)
  );

export function findFreePort() {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

/** Whether a suite that needs `program` must be skipped. Under CI a missing program is a failure. */
export function shouldSkipSuite(program, found) {
  if (found) return false;
  if (Deno.env.get("CI") === "true") {
    throw new Error(`${program} is not installed, and CI may not skip its tests`);
  }
  console.warn(`Skipping the tests that need ${program}: it is not installed.`);
  return true;
}

/**
 * A temporary `$BULKHEAD_HOME` (`path`), and a working directory beside it (`cwd`). `files` are written to the home.
 * Commands run the `main.ts` of `checkout`.
 */
export async function createHome({ config = undefined, files = {}, env = {}, checkout = ROOT } = {}) {
  const launchArgs = [
    "run",
    "--quiet",
    "--no-prompt",
    "--permission-set=launcher",
    join(checkout, "main.ts"),
  ];
  const root = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-test-" }));
  const path = join(root, "home");
  const cwd = join(root, "project");
  await Deno.mkdir(path, { mode: 0o700 });
  await Deno.mkdir(cwd);
  const home = {
    root,
    path,
    cwd,
    env: {
      BULKHEAD_HOME: path,
      BULKHEAD_CACHE: join(checkout, ".cache/build"),
      BULKHEAD_LOG: "json",
      NO_COLOR: "1",
      ...env,
    },
    async write(name, content) {
      await Deno.mkdir(dirname(join(path, name)), { recursive: true });
      await (typeof content === "string" ? Deno.writeTextFile : Deno.writeFile)(join(path, name), content);
    },
    configure: (config) =>
      home.write(
        "config.yaml",
        typeof config === "string" ? config : stringify(config, { compat: "yaml-1.1" }),
      ),
    /** The command line that runs `bulkhead` with these arguments. */
    argv: (args) => [Deno.execPath(), ...launchArgs, ...args],
    spawn: (args, options = {}) =>
      new Deno.Command(Deno.execPath(), {
        args: [...launchArgs, ...args],
        cwd,
        stdin: "null",
        stdout: "piped",
        stderr: "piped",
        ...options,
        env: { ...home.env, ...options.env },
      }).spawn(),
    /** Runs a command to completion. */
    async cli(args, { input = undefined, ...options } = {}) {
      const child = home.spawn(args, { stdin: input === undefined ? "null" : "piped", ...options });
      if (input !== undefined) new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
      const { code, stdout, stderr } = await child.output();
      return { code, stdout: new TextDecoder().decode(stdout), stderr: new TextDecoder().decode(stderr) };
    },
    /** Runs a command that must succeed, and returns its output. */
    async run(args, options = {}) {
      const { code, stdout, stderr } = await home.cli(args, options);
      assert.equal(code, 0, `bulkhead ${args.join(" ")} failed:\n${stderr}`);
      return stdout.trim();
    },
    /** Adds an account with `PASSWORD`, and returns an API token of it. */
    async addUser(name, ...flags) {
      await home.run(["users", "add", name, "--password-stdin", ...flags], { input: PASSWORD });
      return await home.run(["tokens", "create", name]);
    },
    [Symbol.asyncDispose]: () => Deno.remove(root, { recursive: true }),
  };
  if (config !== undefined) await home.configure(config);
  for (const [name, content] of Object.entries(files)) await home.write(name, content);
  return home;
}

/** A digest of the relative path and content of every file under `directory`. */
function hashDirectory(directory) {
  const hash = createHash("sha256");
  for (const name of readdirSync(directory, { recursive: true }).sort()) {
    const path = join(directory, name);
    if (Deno.statSync(path).isFile) hash.update(`${name}\0`).update(Deno.readFileSync(path));
  }
  return hash.digest("hex").slice(0, 16);
}

/** A hash records its own cost. At the real one, the suite's hundreds of sign-ins would take minutes of CPU. */
function lowerPasswordCost(databasePath) {
  using db = new DatabaseSync(databasePath);
  for (const { id } of db.prepare("SELECT id FROM users WHERE password_hash IS NOT NULL").all()) {
    const key = scryptSync(PASSWORD, id, 32, { N: 16, r: 8, p: 1 }).toString("hex");
    db.prepare("UPDATE users SET password_hash = ? WHERE id = ?").run(`scrypt$16,8,1$${id}$${key}`, id);
  }
}

/** Gives a home the accounts `admin`, `alice` and `bob`, from a database cached per version of `src/storage`. */
export async function seedUsers(home) {
  const seed = join(CACHE, `seed-${hashDirectory(join(ROOT, "src/storage"))}`);
  await Deno.mkdir(seed, { recursive: true });
  using lock = await Deno.open(join(seed, "lock"), { create: true, write: true });
  await lock.lock(true);
  let tokens = await Deno.readTextFile(join(seed, "tokens.json")).then(JSON.parse, () => null);
  if (!tokens) {
    await using template = await createHome({ config: {} });
    tokens = { admin: await template.addUser("admin", "--admin") };
    for (const name of ["alice", "bob"]) tokens[name] = await template.addUser(name);
    lowerPasswordCost(join(template.path, "db/bulkhead.sqlite"));
    await cp(join(template.path, "db"), join(seed, "db"), { recursive: true });
    await Deno.writeTextFile(join(seed, "tokens.json"), JSON.stringify(tokens));
  }
  await cp(join(seed, "db"), join(home.path, "db"), { recursive: true });
  return tokens;
}

/** A caller of the HTTP API. `call` and its short forms resolve to `{ status, headers, body }`. */
export function createClient(url, token = undefined) {
  const self = {
    token,
    fetch: (path, init = {}) =>
      fetch(url + path, {
        ...init,
        headers: { ...(token && { authorization: `Bearer ${token}` }), ...init.headers },
      }),
    /** A string or bytes are sent as they are, and anything else as JSON. */
    async call(method, path, body = undefined, headers = {}) {
      const response = await self.fetch(path, {
        method,
        body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
        headers: { "content-type": "application/json", ...headers },
      });
      const text = await response.text();
      const isJson = response.headers.get("content-type")?.startsWith("application/json");
      return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
    },
    get: (path, headers = {}) => self.call("GET", path, undefined, headers),
    post: (path, body = {}, headers = {}) => self.call("POST", path, body, headers),
    action: (namespace, name, payload = {}, headers = {}) =>
      self.post(`/api/plugins/${namespace}/actions/${name}`, payload, headers),
    tool: (name, args = {}) => self.post(`/api/tools/${name}`, args),
  };
  return self;
}

/** Runs `bulkhead serve` on a free port until it is disposed of. `args` replaces the whole command. */
export async function startServer(home, { tokens = {}, args = ["serve", "--port", "0"], env = {} } = {}) {
  const child = home.spawn(args, { env });
  const stdout = [];
  const stderr = [];
  const collected = [[child.stdout, stdout], [child.stderr, stderr]].map(async ([stream, lines]) => {
    for await (const line of createInterface({ input: Readable.fromWeb(stream) })) lines.push(line);
  });
  let status;
  const exited = child.status.then((result) => status = result);
  const server = {
    home,
    pid: child.pid,
    url: "",
    stdout,
    stderr,
    exited,
    /** The parsed log entries so far. */
    readLogs: () => stderr.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line)),
    /** Waits for a line of the log that matches, and returns it parsed. */
    waitForLog: async (pattern) =>
      JSON.parse(await waitUntil(() => stderr.find((line) => pattern.test(line)), `${pattern}`)),
    as: (name) => createClient(server.url, tokens[name]),
    async stop(signal = "SIGTERM") {
      signalChild(child, signal);
      await exited;
      await Promise.all(collected);
      return status;
    },
    [Symbol.asyncDispose]: () => server.stop(),
  };
  const findUrl = () => stdout.join("\n").match(/listening on (http\S+)/)?.[1];
  await waitUntil(() => findUrl() || status, "the server to listen", 120_000).catch(() => {});
  if (!findUrl()) {
    await server.stop();
    throw new Error(`bulkhead did not start (exit code ${status.code}):\n${stderr.join("\n")}`);
  }
  server.url = findUrl();
  return server;
}

/** A server with a home of its own and the three seeded accounts: `server.as("alice")`. */
export async function startBulkhead({ users = true, args = undefined, ...options } = {}) {
  const home = await createHome(options);
  try {
    const tokens = users ? await seedUsers(home) : {};
    const server = await startServer(home, { tokens, args });
    return Object.assign(server, {
      tokens,
      [Symbol.asyncDispose]: () => server.stop().then(home[Symbol.asyncDispose]),
    });
  } catch (error) {
    await home[Symbol.asyncDispose]();
    throw error;
  }
}
