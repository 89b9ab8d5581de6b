import assert from "node:assert/strict";
import { join } from "node:path";
import { readClientFile } from "../../src/cli/mcp/import/client_file.ts";
import { convertClientEntry, toServerName } from "../../src/cli/mcp/import/convert_entry.ts";
import { removeYamlKey } from "../../src/cli/packages/yaml_edit.ts";
import { interpolateVariables } from "../../src/launcher/config/interpolation.ts";

const convertEntry = (raw, workspaceDirectory = "/srv/app") =>
  convertClientEntry("acme", raw, {
    workspaceDirectory,
    usedVariables: new Set(),
    usedConnections: new Set(),
  });
const convertLine = (line, keys = {}) => {
  const [command, ...args] = line.split(" ");
  return convertEntry({ command, args, ...keys });
};

function writeTemporaryFile(name, text) {
  const directory = Deno.makeTempDirSync();
  const path = join(directory, name);
  Deno.writeTextFileSync(path, text);
  return { directory, path, [Symbol.dispose]: () => Deno.removeSync(directory, { recursive: true }) };
}

Deno.test("each package runner becomes a package", () => {
  const runners = [
    "npx -y",
    "npx",
    "/usr/bin/npx --yes",
    "cmd /c npx -y",
    "npx.cmd -y",
    "bunx --bun",
    "bun x",
    "pnpm dlx",
    "yarn dlx",
    "npm exec --",
    "env npx",
  ];
  const expected = { package: "npm:@acme/kit@latest", args: ["--port", "80"] };
  for (const runner of runners) {
    const line = `${runner} @acme/kit@latest --port 80`;
    assert.deepEqual(convertLine(line).entry, expected, runner);
    assert.deepEqual(convertEntry({ command: "sh", args: ["-c", line] }).entry, expected, runner);
  }
});

Deno.test("a command that is a whole command line is split", () => {
  assert.deepEqual(convertEntry({ command: "npx -y kit" }).entry, { package: "npm:kit" });
});

Deno.test("npx --package selects an executable", () => {
  assert.deepEqual(convertLine("npx -y -p kit@1.2.3 serve").entry, {
    package: "npm:kit@1.2.3",
    bin: "serve",
  });
});

Deno.test("an entry that cannot be confined is refused with an alternative", () => {
  assert.throws(() => convertLine("docker run -i image"), /container.*bulkhead mcp add NAME URL/);
  assert.throws(() => convertLine("uvx mcp-server-git"), /virtual environment/);
  assert.throws(() => convertLine("npx github:acme/kit"), /one package on an npm registry/);
  assert.throws(() => convertEntry({ command: "bash", args: ["-c", "cd a && b"] }), /shell script/);
});

Deno.test("an invalid entry is refused by its key", () => {
  assert.throws(() => convertEntry({ command: "npx", args: "kit" }), /"args" has a value of the wrong type/);
  assert.throws(() => convertEntry({}), /neither "command" nor "url"/);
  assert.throws(() => convertEntry({ url: "unix:///tmp/a.sock" }), /not an http: or https: URL/);
});

Deno.test("mcp-remote becomes a url, and its bearer token a connection", () => {
  const { entry, connections } = convertEntry({
    command: "npx",
    args: ["mcp-remote@latest", "https://mcp.acme.example/sse", "--header", "Authorization:${AUTH}"],
    env: { AUTH: "Bearer hunter2" },
  });
  assert.deepEqual(entry, { url: "https://mcp.acme.example/sse", connection: "acme" });
  assert.deepEqual(connections, { acme: { origins: ["https://mcp.acme.example"] } });
});

Deno.test("a key in a query becomes a connection, and another secret header a variable", () => {
  const { entry, connections } = convertEntry({
    url: "https://acme.example/mcp?region=eu&apiKey=hunter2",
    headers: { "X-Token": "hunter2", "X-Region": "eu" },
  });
  assert.deepEqual(entry, {
    url: "https://acme.example/mcp?region=eu",
    connection: "acme",
    headers: { "X-Token": "${MCP_ACME_X_TOKEN}", "X-Region": "eu" },
  });
  assert.equal(connections.acme.query, "apiKey");
});

Deno.test("a path that may be a password becomes a variable, and its origin keeps the connection", () => {
  const raw = {
    url: "https://acme.example/correct-horse/sse?region=eu",
    headers: { Authorization: "Bearer x" },
  };
  assert.deepEqual(convertEntry(raw).entry, {
    url: "https://acme.example/${MCP_ACME_PATH}?region=eu",
    connection: "acme",
  });
});

Deno.test("Cursor's auth becomes oauth2", () => {
  const auth = { CLIENT_ID: "${env:ID}", CLIENT_SECRET: "hunter2", scopes: ["read"] };
  assert.deepEqual(convertEntry({ url: "https://acme.example/mcp", auth }).entry.oauth2, {
    issuer: "${MCP_ACME_ISSUER}",
    client_id: "${ID}",
    client_secret: "${MCP_ACME_CLIENT_SECRET}",
    scopes: ["read"],
  });
});

Deno.test("a token's connection has its service's origin, unless the entry has another address", () => {
  const getOrigins = (env) =>
    convertLine("npx kit", { env: { GITLAB_TOKEN: "x", ...env } }).connections.acme?.origins;
  assert.deepEqual(getOrigins({}), ["https://gitlab.com"]);
  assert.deepEqual(getOrigins({ GITLAB_API_URL: "https://git.acme.example/api/v4" }), [
    "https://git.acme.example",
  ]);
  assert.equal(getOrigins({ GITLAB_API_URL: "${env:ADDRESS}" }), undefined);
});

Deno.test("the client's variables are translated, and a doubtful value becomes a variable", () => {
  const env = {
    A: "${env:HOST}",
    B: "${input:key}",
    C: "${workspaceFolder}${/}db",
    D: "hunter2",
    PORT: 80,
    E: null,
  };
  assert.deepEqual(convertLine("npx kit ./docs", { env }).entry, {
    package: "npm:kit",
    args: ["/srv/app/docs"],
    env: { A: "${HOST}", B: "${MCP_ACME_B}", C: "/srv/app/db", D: "${MCP_ACME_D}", PORT: "80" },
  });
});

Deno.test("a literal $ survives interpolation", () => {
  for (const value of ["$name", "$$name", "/srv/$data", "/srv/${data}/$$", "${name}"]) {
    const { args, env } = convertLine(`npx kit --format=${value}`, { env: { FORMAT: value } }).entry;
    assert.equal(interpolateVariables(env.FORMAT, () => undefined).value, value);
    assert.equal(interpolateVariables(args[0], () => undefined).value, `--format=${value}`);
  }
});

Deno.test("an envFile's variables are imported, and env overrides them", () => {
  using file = writeTemporaryFile(
    ".env",
    "\ufeffREGION=eu\r\n# comment\r\nMODE=a\r\nexport SECRET='a b'\r\n",
  );
  const raw = { command: "npx", args: ["kit"], envFile: "${workspaceFolder}/.env", env: { MODE: "b" } };
  assert.deepEqual(convertEntry(raw, file.directory).entry.env, {
    REGION: "eu",
    MODE: "b",
    SECRET: "${MCP_ACME_SECRET}",
  });
});

Deno.test("each client's layout is read, with a BOM, CRLF, comments and trailing commas", () => {
  const servers = '{ // comment\r\n"a": { "url": "u", },\r\n}';
  for (
    const body of [
      `"mcpServers": ${servers}`,
      `"inputs": [], "servers": ${servers}`,
      `"mcp": { "servers": ${servers} }`,
      `"mcp.servers": ${servers}`,
    ]
  ) {
    using file = writeTemporaryFile("mcp.json", `\ufeff{ ${body}, }\r\n`);
    assert.equal(JSON.stringify(readClientFile(file.path)), '[["a",{"url":"u"}]]');
  }
});

Deno.test("a client's name becomes a valid one", () => {
  assert.deepEqual(["Brave Search", "github.com/acme/kit", "a.js"].map(toServerName), [
    "Brave-Search",
    "kit",
    "a.js",
  ]);
});

Deno.test("removing a key keeps the other lines", () => {
  const text =
    "m:\r\n  # one\r\n  a:\r\n    x: 1\r\n    # inner\r\n  # two\r\n  b: { x: 2 } # end\r\nz: 1\r\n";
  assert.equal(removeYamlKey(text, "m", "a"), "m:\r\n  # one\r\n  # two\r\n  b: { x: 2 } # end\r\nz: 1\r\n");
  assert.equal(removeYamlKey("m:\n  a: { x: 1 }\nz: 1\n", "m", "a"), "m:\nz: 1\n");
  assert.equal(removeYamlKey("m: { a: {}, b: {} }\n", "m", "a"), "m: { b: {} }\n");
  assert.throws(() => removeYamlKey("m:\n  a: &s { x: 1 }\n  b: *s\n", "m", "a"), /by hand/);
});

Deno.test("a variable that a package cannot be given is omitted with a note", () => {
  const { entry, notes } = convertLine("npx -y kit", {
    env: { NODE_NO_WARNINGS: "1", NODE_ENV: "production" },
  });
  assert.deepEqual([entry.env, notes], [{ NODE_ENV: "production" }, ["env.NODE_NO_WARNINGS was omitted."]]);
});
