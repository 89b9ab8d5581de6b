import assert from "node:assert/strict";
import * as fc from "fast-check";
import { getClientNetwork } from "../../src/gateway/accounts/rate_limit.ts";
import { createClientAddressResolver } from "../../src/gateway/http/edge/client_address.ts";
import { isKnownHost } from "../../src/gateway/http/edge/site.ts";
import { assertProperty } from "../support/property.ts";

const listening = fc.constantFrom("127.0.0.1", "0.0.0.0", "::");
const port = fc.constantFrom("", ":80", ":8000");

Deno.test("a public name is refused unless the operator wrote it", () => {
  const lookalike = fc.constantFrom(
    "",
    "localhost.",
    "127.0.0.1.",
    "team.example.",
    "localhost:1@",
    "[::1].",
  );
  return assertProperty(fc.property(listening, lookalike, fc.domain(), port, (host, start, name, port) => {
    assert.equal(
      isKnownHost({ host, publicUrl: "https://team.example/x" }, `${start}${name}.test${port}`),
      false,
    );
    assert.equal(isKnownHost({ host, publicUrl: `https://${name}/x` }, name.toUpperCase() + port), true);
  }));
});

Deno.test("an address always passes, and a container's name only beyond loopback", () => {
  const address = fc.oneof(fc.ipV4(), fc.ipV6().map((address) => `[${address}]`));
  return assertProperty(fc.property(listening, address, port, (host, address, port) => {
    assert.equal(isKnownHost({ host }, address + port), true);
    assert.equal(isKnownHost({ host }, `bulkhead${port}`), host !== "127.0.0.1");
  }));
});

Deno.test("an accepted Host is one that routes can parse", () => {
  const pieces = fc.array(fc.constantFrom("localhost", "1", "999", ".", ":", "[", "]", "::", "/", "99999"));
  return assertProperty(fc.property(listening, pieces, (host, parts) => {
    for (const authority of [parts.join(""), `localhost:${parts.join("")}`, `[${parts.join("")}]`]) {
      if (isKnownHost({ host }, authority)) assert.equal(new URL(`http://${authority}`).pathname, "/");
    }
  }));
});

const getClientAddress = createClientAddressResolver(["10.0.0.0/8", "fd00::/8", "127.0.0.1"]);
const resolveClient = (peer, hops) =>
  getClientAddress({ headers: new Headers({ "x-forwarded-for": hops.join(", ") }) }, {
    remoteAddr: { hostname: peer },
  });
const untrustedAddress = fc.ipV4().filter((address) => !/^(10|127)\./.test(address));
const proxy = fc.constantFrom("10.1.2.3", "::ffff:10.0.0.9", "fd00::1", "127.0.0.1");
const forged = fc.array(fc.oneof(fc.ipV4(), proxy, fc.string()));

Deno.test("the client is the last hop that is not a trusted proxy, whatever it claims", () =>
  assertProperty(
    fc.property(
      forged,
      untrustedAddress,
      port,
      fc.array(proxy),
      proxy,
      (claims, client, port, between, peer) => {
        assert.equal(resolveClient(peer, [...claims, client + port, ...between]), client);
        assert.equal(resolveClient(client, claims), client);
        assert.equal(resolveClient("10.1.2.3", [...claims, "unknown"]), "10.1.2.3");
      },
    ),
  ));

Deno.test("the addresses of one IPv6 /64 are one client, however they are written", () => {
  const half = fc.array(fc.constantFrom("0", "1", "db8", "ffff"), { minLength: 4, maxLength: 4 });
  return assertProperty(fc.property(half, half, (network, device) => {
    const full = [...network, ...device].join(":");
    for (
      const form of [
        full,
        full.toUpperCase(),
        new URL(`http://[${full}]`).hostname.slice(1, -1),
        `${full}%eth0`,
      ]
    ) {
      assert.equal(getClientNetwork(form), network.join(":"));
    }
  }));
});
