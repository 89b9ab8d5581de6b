/** What the egress process parses: sandboxes' request targets, providers' responses and proxy variables. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { normalizeTokenResponse } from "../../src/egress/credentials/token_response.ts";
import { selectRange, widenRange } from "../../src/egress/proxy/byte_ranges.ts";
import { authorizeTarget, parseDestination } from "../../src/egress/proxy/destination.ts";
import { ProxyError } from "../../src/egress/proxy/types.ts";
import { isPublicAddress } from "../../src/egress/public_fetch.ts";
import { readProxySettings } from "../../src/egress/upstream/proxy_settings.ts";
import { assertProperty, createStringArbitrary } from "../support/property.ts";

Deno.test("a request target is refused with 400 or 403, or is within the net grant", () => {
  const grant = { connections: [], net: [{ host: "*.granted.test", port: 443 }] };
  const context = { grant, getConnection() {} };
  const scheme = fc.constantFrom("https://", "HTTPS:/", "http://", "file://", "//", "");
  const rest = createStringArbitrary("granted.test", "other.test", "a", "%2e", ":443", ":80", ..."./\\@#?。");
  assert.deepEqual(authorizeTarget(context, parseDestination("https://a.granted.test/").target), []);
  return assertProperty(fc.property(scheme, rest, (scheme, rest) => {
    let destination;
    try {
      destination = parseDestination(scheme + rest);
      authorizeTarget(context, destination.target);
    } catch (error) {
      return assert(error instanceof ProxyError && [400, 403].includes(error.status), error);
    }
    assert.match(
      destination.target.origin,
      /^(https:\/\/|http:\/\/(?=.*:443$))(.*\.)?granted\.test\.?(:443)?$/,
    );
    assert.match(destination.path, /^\/[!-~]*$/);
  }));
});

Deno.test("a private IPv4 address is not public, also when an IPv6 address embeds it", () => {
  const prefix = fc.constantFrom([10], [127], [0], [169, 254], [172, 31], [192, 168], [100, 64]);
  const bytes = fc.array(fc.nat(255), { minLength: 4, maxLength: 4 });
  assert.ok(isPublicAddress("1.1.1.1"));
  return assertProperty(fc.property(prefix, bytes, (prefix, bytes) => {
    const octets = Object.assign([...bytes], prefix);
    const groups = Uint8Array.from(octets).toHex().replace(/^.{4}/, "$&:");
    const embeddings = ["::", "::ffff:", "::ffff:0:", "64:ff9b::", "64:ff9b:1::"].map((start) =>
      start + groups
    );
    for (const address of [octets.join("."), `2002:${groups}::1`, ...embeddings]) {
      assert.equal(isPublicAddress(address), false, address);
    }
  }));
});

Deno.test("a token response keeps only the fields that are used, and succeeds only with a token", () => {
  const value = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom("3600", "Infinity", { toString: 1 }));
  const fields = {
    access_token: value,
    refresh_token: value,
    expires_in: value,
    id_token: value,
    error: value,
  };
  const body = fc.oneof(fc.record(fields, { requiredKeys: [] }), fc.jsonValue());
  return assertProperty(fc.asyncProperty(fc.constantFrom(200, 400, 503), body, async (status, body) => {
    const response = await normalizeTokenResponse(Response.json(body, { status }))
      .catch((error) => assert.match(error.message, /without a JSON object$/));
    if (!response) return;
    const result = await response.json();
    assert.equal(response.ok, status === 200 && "access_token" in body);
    assert.equal("access_token" in result, response.ok);
    assert.ok(!("id_token" in result));
    if ("expires_in" in result) assert.ok(result.expires_in > 0 && result.expires_in <= 2 ** 31);
  }));
});

Deno.test("any NO_PROXY is accepted, and a domain in it excludes only itself and its subdomains", () => {
  const exclusions = createStringArbitrary("192.0.2.0", "::1", "/8", "/200", "x.test", ...".,:[] ");
  return assertProperty(fc.property(exclusions, fc.ipV4(), fc.ipV6(), (text, ipv4, ipv6) => {
    const variables = { HTTPS_PROXY: "proxy.test:3128", NO_PROXY: `${text},direct.test` };
    const selectProxy = readProxySettings((name) => variables[name]);
    const getProxyHost = (host) => selectProxy(new URL(`https://${host}`))?.host;
    assert.deepEqual(["direct.test", "a.direct.test", "indirect.test"].map(getProxyHost), [
      undefined,
      undefined,
      "proxy.test:3128",
    ]);
    for (const host of [ipv4, `[${ipv6}]`]) {
      assert.ok([undefined, "proxy.test:3128"].includes(getProxyHost(host)));
    }
  }));
});

Deno.test("whatever range a server sends, the selected part starts as requested and has both margins", () => {
  const offset = fc.nat(40);
  const header = fc.stringMatching(/^bytes=[0-3]?\d?-[0-3]?\d?(,0-1)?$/);
  const sentRange = fc.tuple(offset, offset, offset).map((offsets) => offsets.sort((a, b) => a - b));
  return assertProperty(
    fc.property(header, fc.nat(5), sentRange, (range, margin, [first, last, finalIndex]) => {
      const headers = { range };
      const requested = widenRange({ method: "GET", headers }, headers, margin);
      assert.equal("range" in headers, requested !== undefined);
      let selected;
      try {
        selected = selectRange(`bytes ${first}-${last}/${finalIndex + 1}`, requested);
      } catch (error) {
        return assert(error instanceof ProxyError && [416, 502].includes(error.status), error);
      }
      const [from, to] = range.slice("bytes=".length).split("-");
      const [start, end] = [first + selected.start, first + selected.end];
      assert.equal(start, from ? Number(from) : Math.max(0, finalIndex + 1 - to));
      assert.ok(start < end && (!from || !to || end <= Number(to) + 1));
      assert.ok(first <= Math.max(0, start - margin) && last >= Math.min(finalIndex, end - 1 + margin));
    }),
  );
});
