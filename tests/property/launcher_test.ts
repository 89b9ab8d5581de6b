import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseAddress } from "../../src/launcher/policy/addresses.ts";
import { derivePluginName, isPluginName } from "../../src/launcher/config/plugin_config.ts";
import { STARTER_CONFIG } from "../../src/launcher/config/home.ts";
import { readLines } from "../../src/launcher/processes/output.ts";
import { parseTestConfig } from "../support/planning.ts";
import { assertProperty, createStringArbitrary } from "../support/property.ts";

const HOME = { path: "/no-such-home" };

function assertParsedOrLocated(config) {
  try {
    parseTestConfig(HOME, config);
  } catch (error) {
    assert.match(error.message, /^\/no-such-home\/config\.yaml:\d+: \S/);
  }
}

Deno.test("a damaged config is read, or refused with its file and line", () =>
  assertProperty(fc.property(
    fc.nat(STARTER_CONFIG.length),
    fc.nat(20),
    createStringArbitrary(..."\n\t :-#[]{}&*!|>'\"%@,?$~a1", "<<: "),
    (at, length, text) =>
      assertParsedOrLocated(STARTER_CONFIG.slice(0, at) + text + STARTER_CONFIG.slice(at + length)),
  )));

Deno.test("any value under any key is read, or refused with its file and line", () => {
  const keys = [
    "server.host",
    "server.public_url",
    "server.trusted_proxies",
    "auth.oidc",
    "storage.url",
    "agents.x",
    "extensions.extra_paths",
    "plugins",
  ];
  const nestValue = (path, value) => path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value);
  return assertProperty(
    fc.property(
      fc.constantFrom(...keys),
      fc.jsonValue(),
      (key, value) => assertParsedOrLocated(JSON.stringify(nestValue(key, value))),
    ),
  );
});

Deno.test("a plugin's config arrives as it was written", () =>
  assertProperty(fc.property(fc.dictionary(fc.string(), fc.jsonValue()), (config) => {
    const json = JSON.stringify(config);
    fc.pre(!/"\$|\$\{|"enabled"|\d{16}|e\+/.test(json));
    const [plugin] = parseTestConfig(HOME, `plugins: [{ use: a, config: ${json} }]`).plugins;
    assert.deepEqual(JSON.parse(JSON.stringify(plugin.config)), JSON.parse(json));
  })));

Deno.test("any file gives a valid plugin name", () =>
  assertProperty(
    fc.property(fc.string({ unit: "binary", size: "large" }), (path) => isPluginName(derivePluginName(path))),
  ));

Deno.test("an accepted address is one host: no list, socket, range or bare wildcard", () =>
  assertProperty(
    fc.property(
      createStringArbitrary("a", "1", "unix", "vsock", ".", ":", "*", ",", "/", "[", "]", " "),
      (text) => {
        if (parseAddress(text)) assert.doesNotMatch(text, /[,/ ]|^(unix|vsock)?:|^\*\.?(:|$)/);
      },
    ),
  ));

Deno.test("output gives the same lines however it is split", () =>
  assertProperty(
    fc.asyncProperty(fc.array(createStringArbitrary("a", "é", "\n"), { maxLength: 4 }), async (chunks) => {
      const lines = [];
      await readLines(ReadableStream.from(chunks), (line) => lines.push(line));
      const expected = chunks.join("").split("\n");
      assert.deepEqual(lines, expected.at(-1) === "" ? expected.slice(0, -1) : expected);
    }),
  ));
