/** MCP servers and connections, as a client's file, a package or the config declares them. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseServerCommand } from "../../src/cli/mcp/command_line.ts";
import { parseClientEntry } from "../../src/cli/mcp/import/client_file.ts";
import { parseTestConfig } from "../support/planning.ts";
import { assertProperty, createStringArbitrary } from "../support/property.ts";

const anyValue = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom([[]], [null], { a: null }));

Deno.test("a command line names one npm package or one program, or its error quotes no argument", () => {
  const word = fc.oneof(
    fc.constantFrom(
      "npx",
      "sh",
      "-c",
      "cmd",
      "/c",
      "env",
      "pnpm",
      "dlx",
      "-y",
      "-p",
      "--",
      "docker",
      "npm:a",
    ),
    createStringArbitrary("npx ", "hunter2", "A=", "@", "/", "../", ..." '\"$;-"),
  );
  return assertProperty(fc.property(word, fc.array(word), (command, args) => {
    let server;
    try {
      server = parseServerCommand(command, args);
    } catch (error) {
      assert.equal(error.constructor, Error);
      return assert.doesNotMatch(error.message, /hunter2/);
    }
    if (server.package) assert.match(server.package, /^npm:(@\w[\w.-]*\/)?\w[\w.-]*(@[^/]+)?$/);
    else assert.doesNotMatch(server.command, /^(|npx|docker|env)$/);
  }));
});

Deno.test("a client's entry has only text in its arguments and variables, or its error names the key", () => {
  const key = fc.constantFrom("command", "args", "env", "headers", "url", "auth", "disabled");
  return assertProperty(fc.property(key, anyValue, (key, value) => {
    let entry;
    try {
      entry = parseClientEntry({ [key]: value });
    } catch (error) {
      return assert.equal(error.message, `Its "${key}" has a value of the wrong type.`);
    }
    for (const text of [entry.args, entry.env, entry.headers].flatMap(Object.values)) {
      assert.equal(typeof text, "string");
    }
  }));
});

const COMMON_KEYS = [
  "enabled",
  "permissions",
  "permissions.execute",
  "limits",
  "isolation",
  "tools",
  "access",
];
const VALID_ENTRIES = [
  ["mcp_servers", { package: "npm:a@1" }, ["package", "bin", "args", "env", "env.A", ...COMMON_KEYS]],
  ["mcp_servers", { command: "/bin/a" }, [
    "command",
    "args",
    "env.A.data",
    "env.A.connection",
    ...COMMON_KEYS,
  ]],
  ["mcp_servers", { url: "https://a.test" }, [
    "url",
    "headers",
    "headers.A",
    "oauth2",
    "oauth2.client_id",
    "connection",
  ]],
  ["connections", { origins: ["https://a.test"] }, [
    "origins",
    "scope",
    "header",
    "query",
    "value",
    "oauth2.token_url",
  ]],
];

Deno.test("any value in a server's or a connection's entry is read, or refused with its file and line", () => {
  const location = fc.constantFrom(
    ...VALID_ENTRIES.flatMap(([section, entry, paths]) => paths.map((path) => ({ section, entry, path }))),
  );
  return assertProperty(fc.property(location, anyValue, ({ section, entry, path }, value) => {
    const override = path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value);
    try {
      parseTestConfig(
        { path: "/no-such-home" },
        JSON.stringify({ [section]: { a: { ...entry, ...override } } }),
      );
    } catch (error) {
      assert.match(error.message, /^\/no-such-home\/config\.yaml:\d+: \S/);
    }
  }));
});
