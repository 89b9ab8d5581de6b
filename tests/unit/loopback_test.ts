import assert from "node:assert/strict";
import { isLocalDestination, isLoopback } from "../../src/lib/loopback.ts";

const classifyHost = (host) => [host, isLoopback(host), isLocalDestination(host)];

Deno.test("localhost and loopback addresses are loopback and local destinations", () => {
  for (const host of ["localhost", "app.localhost", "127.0.0.1", "127.9.8.7", "[::1]"]) {
    assert.deepEqual(classifyHost(host), [host, true, true]);
  }
});

Deno.test("the unspecified address is a local destination, but is not loopback", () => {
  for (const host of ["0.0.0.0", "[::]", "[::ffff:0:0]"]) {
    assert.deepEqual(classifyHost(host), [host, false, true]);
  }
});

Deno.test("an IPv4-mapped loopback address is a local destination", () => {
  assert.ok(isLocalDestination(new URL("http://[::ffff:127.0.0.1]").hostname));
});

Deno.test("a host that only resembles a loopback host is neither", () => {
  for (const host of ["localhost.example", "notlocalhost", "127.0.0.1.example", "128.0.0.1", "[::11]"]) {
    assert.deepEqual(classifyHost(host), [host, false, false]);
  }
});
