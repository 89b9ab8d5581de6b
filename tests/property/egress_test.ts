import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { Readable } from "node:stream";
import * as fc from "fast-check";
import { createEchoFilter, replaceEchoes } from "../../src/egress/proxy/echo_filter.ts";
import { listEchoForms } from "../../src/egress/proxy/echo_forms.ts";
import { findPlaceholder } from "../../src/egress/proxy/injection.ts";
import { getPlaceholder } from "../../src/protocol/connections.ts";
import { assertProperty } from "../support/property.ts";

const PLACEHOLDER = getPlaceholder("api");
const HTML_ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;" };
const credentials = fc.stringMatching(/^[ -~]{4,30}$/).map((text) => `Q${text}z9Xk7`);
const binaryTexts = fc.uint8Array({ maxLength: 60 }).map((bytes) => Buffer.from(bytes).toString("latin1"));

Deno.test("however a body is split, the filter replaces each credential and keeps every other byte", () =>
  assertProperty(fc.asyncProperty(
    credentials,
    fc.array(binaryTexts, { minLength: 1, maxLength: 5 }),
    fc.integer({ min: 1, max: 100 }),
    async (credential, parts, chunkSize) => {
      const body = Buffer.from(parts.join(credential), "latin1");
      const chunks = Array.from(
        { length: Math.ceil(body.length / chunkSize) },
        (_, index) => body.subarray(index * chunkSize, (index + 1) * chunkSize),
      );
      const output = await Readable.from(chunks).pipe(
        createEchoFilter(listEchoForms(credential, PLACEHOLDER)),
      ).toArray();
      assert.equal(Buffer.concat(output).toString("latin1"), parts.join(PLACEHOLDER));
    },
  )));

Deno.test("a credential is recognized in JSON, in a URL and at any offset in base64", () =>
  assertProperty(fc.property(credentials, binaryTexts, binaryTexts, (credential, before, after) => {
    const replaceCredential = (text) => replaceEchoes(text, listEchoForms(credential, PLACEHOLDER));
    assert.equal(JSON.parse(replaceCredential(JSON.stringify(credential))), PLACEHOLDER);
    assert.equal(replaceCredential(encodeURIComponent(credential)), PLACEHOLDER);
    assert.ok(replaceCredential(btoa(before + credential + after)).includes(PLACEHOLDER));
  })));

Deno.test("a credential is recognized in HTML, in hexadecimal, and escaped twice", () =>
  assertProperty(fc.property(credentials, (credential) => {
    const encoders = [
      (text) => text.replace(/[&<>"']/g, (character) => HTML_ENTITIES[character]),
      (text) => Buffer.from(text).toString("hex"),
      (text) => encodeURIComponent(encodeURIComponent(text)),
      (text) => JSON.stringify(JSON.stringify(text).slice(1, -1)).slice(1, -1),
    ];
    for (const encode of encoders) {
      assert.equal(replaceEchoes(encode(credential), listEchoForms(credential, PLACEHOLDER)), PLACEHOLDER);
    }
  })));

Deno.test("injection into a query changes only the named parameter, whatever the credential contains", () =>
  assertProperty(fc.property(credentials, fc.webQueryParameters(), (credential, query) => {
    const head = { path: `/${PLACEHOLDER}?x${query}&api_key=${PLACEHOLDER}&y=${PLACEHOLDER}`, headers: {} };
    const expected = new URL(head.path, "https://api.example");
    expected.searchParams.set("api_key", credential);
    findPlaceholder(head, { name: "api", location: { kind: "query", name: "api_key" } })(credential);
    const actual = new URL(head.path, "https://api.example");
    assert.deepEqual([actual.pathname, ...actual.searchParams], [
      expected.pathname,
      ...expected.searchParams,
    ]);
  })));
