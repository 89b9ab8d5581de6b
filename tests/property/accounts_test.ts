import assert from "node:assert/strict";
import * as fc from "fast-check";
import {
  getPasswordError,
  getTokenRequestError,
  getUsernameError,
  normalizeUsername,
} from "../../src/protocol/http/account_rules.ts";
import { readLoginSecrets } from "../../src/gateway/accounts/cookies.ts";
import { getUsernameCandidates, readRoles } from "../../src/gateway/accounts/oidc/claims.ts";
import { resolveNextUrl } from "../../src/gateway/accounts/oidc/next_url.ts";
import { generateSecret } from "../../src/storage/accounts/secrets.ts";
import { assertProperty } from "../support/property.ts";

const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ size: "+1" }),
  fc.stringMatching(/^\w{1,70}$/),
);
const concatenateArbitrary = (...pieces) =>
  fc.array(fc.constantFrom(...pieces)).map((parts) => parts.join(""));

Deno.test("an accepted username is safe in a terminal, a command line and SQL text", () =>
  assertProperty(fc.property(anyText, (name) => {
    if (getUsernameError(name)) return;
    assert.doesNotMatch(name, /^-|[\s\p{C}<>"'`$]/u);
    assert.ok([...name].length <= 64);
    assert.equal(normalizeUsername(name.normalize("NFD")), normalizeUsername(name));
  })));

Deno.test("no spelling of the terminal's name can be taken", () => {
  const letters = ["lLｌℓ", "oOｏ", "cCⅽ", "aAａ", "lLⅼ"].map((forms) => fc.constantFrom(...forms));
  return assertProperty(
    fc.property(fc.constantFrom("", "\u034f", "\u3164"), ...letters, (invisible, ...name) => {
      assert.ok(getUsernameError(name.join("") + invisible));
    }),
  );
});

Deno.test("lengths count code points, and a length at its limit passes", () =>
  assertProperty(
    fc.property(fc.constantFrom("a", "字", "𠀀"), fc.constantFrom(0, 1, 7, 8, 64, 65, 100, 101, 1024, 1025), (
      letter,
      length,
    ) => {
      const text = letter.repeat(length);
      assert.equal(!getUsernameError(text), length >= 1 && length <= 64);
      assert.equal(!getPasswordError(text), length >= 8 && length <= 1024);
      assert.equal(!getTokenRequestError({ name: text, expiresInDays: 3650 }), length >= 1 && length <= 100);
    }),
  ));

Deno.test("the login cookie is found among any others, and only under its own name", () => {
  const readLoginSecret = (cookie) =>
    readLoginSecrets({}, new Request("http://localhost", { headers: { cookie } }))[0];
  const others = fc.array(fc.stringMatching(/^\w{1,12}=[\w%=]{0,12}$/));
  return assertProperty(fc.property(others, others, (before, after) => {
    const secret = generateSecret("login");
    assert.equal(readLoginSecret([...before, `access_token=${secret}`, ...after].join("; ")), secret);
    assert.equal(readLoginSecret([...before, `my_access_token=${secret}`, ...after].join("; ")), undefined);
  }));
});

Deno.test("every preferred_username claim yields a valid username", () =>
  assertProperty(
    fc.property(fc.oneof(anyText, fc.jsonValue(), fc.constant("Local")), (preferred_username) => {
      const names = getUsernameCandidates({ preferred_username }, "identity");
      assert.ok(names.length > 0 && names.every((name) => !getUsernameError(name)));
    }),
  ));

Deno.test("a provider's name is kept as far as the rules allow", () => {
  for (
    const [preferred_username, expected] of [
      ["_jdoe", "jdoe"],
      ["(ext) Ann", "ext-Ann"],
      ["Ann\ufe0f", "Ann"],
      ["🙂", "ann@example.com"],
    ]
  ) {
    assert.equal(
      getUsernameCandidates({ preferred_username, email: "ann@example.com" }, "identity")[0],
      expected,
    );
  }
});

Deno.test("roles are the strings of the claim, by its whole name or by its path", () =>
  assertProperty(fc.property(fc.uniqueArray(fc.string()), fc.jsonValue(), (roles, nonString) => {
    assert.deepEqual(readRoles({ "https://a.example/roles": roles }, "https://a.example/roles"), roles);
    assert.deepEqual(readRoles({ realm: { roles: [...roles, [nonString], 7] } }, "realm.roles"), roles);
    assert.deepEqual(readRoles({ realm: [nonString] }, "realm.constructor.name"), []);
  })));

Deno.test("`next` resolves only to an allowed origin and prefix", () => {
  const pieces = [
    "/",
    "\\",
    "..",
    "%2e",
    "\t",
    "@",
    ":",
    "?",
    "#",
    "x.example",
    "https:",
    "javascript:",
    "/bulk",
  ];
  const next = fc.oneof(
    concatenateArbitrary(...pieces, "https://app.example", "https://team.example"),
    anyText,
  );
  return assertProperty(fc.property(next, (next) => {
    const url = new URL(resolveNextUrl("https://team.example/bulk", ["https://app.example"], next));
    const underPrefix = url.origin === "https://team.example" && url.pathname.startsWith("/bulk/");
    assert.ok(underPrefix || url.origin === "https://app.example");
  }));
});

Deno.test("`next` may name a page with or without the prefix", () =>
  assertProperty(fc.property(fc.stringMatching(/^\/workspace\/\w{1,20}\?a=\w{0,5}$/), (page) => {
    const resolveNext = (next) => resolveNextUrl("https://team.example/bulk", ["https://app.example"], next);
    assert.equal(resolveNext(page), `https://team.example/bulk${page}`);
    assert.equal(resolveNext(`/bulk${page}`), `https://team.example/bulk${page}`);
    assert.equal(resolveNext(`https://app.example${page}`), `https://app.example${page}`);
  })));
