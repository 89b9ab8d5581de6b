import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { decryptText, deriveKey, encryptText } from "../../src/egress/credentials/cipher.ts";
import { getCredentialError } from "../../src/protocol/http/connections.ts";
import { readSecretKeys } from "../../src/protocol/secret_key.ts";
import { assertProperty } from "../support/property.ts";

const key = deriveKey("k".repeat(32));
const text = fc.string({ unit: "grapheme" });
const context = fc.array(fc.string({ maxLength: 3 }), { maxLength: 3 });

Deno.test("a ciphertext decrypts only with its own key and context", () =>
  assertProperty(fc.property(text, context, context, (plaintext, ownContext, otherContext) => {
    const ciphertext = encryptText(key, ownContext, plaintext);
    const isSameContext = JSON.stringify(ownContext) === JSON.stringify(otherContext);
    assert.equal(decryptText(key, ownContext, ciphertext), plaintext);
    assert.equal(decryptText(key, otherContext, ciphertext), isSameContext ? plaintext : undefined);
    assert.equal(decryptText(deriveKey("x".repeat(32)), ownContext, ciphertext), undefined);
    assert.notEqual(encryptText(key, ownContext, plaintext), ciphertext);
  })));

Deno.test("a ciphertext with a changed bit or a missing end does not decrypt", () =>
  assertProperty(fc.property(text, fc.nat(), (plaintext, position) => {
    const bytes = Buffer.from(encryptText(key, [], plaintext), "base64");
    const index = position % bytes.length;
    assert.equal(decryptText(key, [], bytes.subarray(0, index).toString("base64")), undefined);
    bytes[index] ^= 1 << position % 8;
    assert.equal(decryptText(key, [], bytes.toString("base64")), undefined);
  })));

Deno.test("an accepted secret is a valid header value, and an error does not quote a refused one", () =>
  assertProperty(fc.property(fc.oneof(fc.string(), fc.string({ unit: "binary" })), (suffix) => {
    const value = `s3cret${suffix}`.trim();
    const errorMessage = getCredentialError(value);
    if (errorMessage) assert.doesNotMatch(errorMessage, /s3cret/);
    else assert.equal(new Headers({ authorization: value }).get("authorization"), value);
  })));

Deno.test("keys are read whatever separates or surrounds them", () => {
  const separator = fc.constantFrom(",", ", ", "\n", "\r\n", "\n\n");
  const keys = fc.array(fc.stringMatching(/^[\w+/=-]{32,40}$/), { minLength: 1, maxLength: 3 });
  return assertProperty(fc.property(keys, separator, (expected, between) => {
    const source = { kind: "variable", text: `\uFEFF${expected.join(between)}\r\n` };
    assert.deepEqual(readSecretKeys(source), expected);
  }));
});
