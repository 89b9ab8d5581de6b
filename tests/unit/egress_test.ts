import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createEchoFilter, replaceEchoes } from "../../src/egress/proxy/echo_filter.ts";
import { listEchoForms } from "../../src/egress/proxy/echo_forms.ts";
import { createPublicFetch, fetchPublicDocument, isPublicAddress } from "../../src/egress/public_fetch.ts";
import { readProxySettings } from "../../src/egress/upstream/proxy_settings.ts";
import { createUpstream } from "../../src/egress/upstream/upstream.ts";
import { createEgress } from "../../src/launcher/processes/egress.ts";
import { testPlugin } from "../../src/sdk/testing.ts";
import { createFakeClock } from "../support/fake_clock.ts";
import { startConnectProxy, startUpstream } from "../support/upstream.ts";

const test = (name, fn) => Deno.test({ name, sanitizeOps: false, sanitizeResources: false, fn });

/** Resolves to what the filter releases of a stream that stays open after `text`. */
async function readReleased(text) {
  const filter = createEchoFilter([["secret-value", "PLACEHOLDER"]]);
  await new Promise((resolve) => filter.write(Buffer.from(text, "latin1"), resolve));
  return filter.read()?.toString("latin1");
}

test("what the filter releases does not show whether the end resembles the credential", async () => {
  assert.equal(await readReleased("some text before secr"), "some text ");
  assert.equal(await readReleased("some text before secx"), "some text ");
});

test("the filter holds back nothing up to a byte that no credential has", async () => {
  assert.equal(await readReleased("a secret-value\nsec"), "a PLACEHOLDER\n");
  assert.equal(await readReleased("frame\x00sec\xff"), "frame\x00sec\xff");
});

test("a credential is recognized in JSON with the Unicode escapes of common encoders", () => {
  const forms = listEchoForms("a+b&c=", "PLACEHOLDER");
  for (const echo of ["a+b\\u0026c=", "a+b\\u0026c\\u003d", "a\\u002Bb\\u0026c="]) {
    assert.equal(replaceEchoes(echo, forms), "PLACEHOLDER");
  }
});

test("only a global unicast address is public", () => {
  const privateAddresses = [
    ...[
      "0.0.0.0",
      "10.1.2.3",
      "100.64.0.1",
      "127.0.0.1",
      "169.254.1.1",
      "172.16.0.1",
      "192.168.0.1",
      "224.0.0.1",
    ],
    ...[
      "::",
      "::1",
      "::10.1.2.3",
      "::ffff:10.1.2.3",
      "64:ff9b::a01:203",
      "2002:a01:203::",
      "fd00::1",
      "fe80::1",
    ],
  ];
  assert.deepEqual(privateAddresses.filter(isPublicAddress), []);
  assert.ok(["93.184.216.34", "2606:2800:220:1::1"].every(isPublicAddress));
});

test("a remote party's URL is refused if it is not https, or if any of its addresses is private", async () => {
  const upstream = { createRequest: () => assert.fail("a request was sent") };
  const fetchPublic = createPublicFetch(upstream, () => Promise.resolve(["93.184.216.34", "10.1.2.3"]));
  await assert.rejects(fetchPublic("http://client.example/"), /must use https/);
  await assert.rejects(fetchPublic("https://client.example/"), /has an address that is not public/);
  await assert.rejects(createPublicFetch(upstream)("https://localhost/"), /not public/);
});

test("a remote party's URL is connected to at the address that was checked", async () => {
  // The proxy relays to nothing, and only records the target.
  using proxy = await startConnectProxy();
  using upstream = createUpstream(() => new URL(proxy.origin));
  const fetchPublic = createPublicFetch(upstream, () => Promise.resolve(["93.184.216.34"]));
  await assert.rejects(fetchPublic("https://client.example/"), /answered CONNECT with status 403/);
  assert.deepEqual(proxy.tunnels.map(({ target }) => target), ["93.184.216.34:443"]);
});

test("an origin that the config names is fetched, with no redirect and within the size limit", async () => {
  using api = await startUpstream();
  using upstream = createUpstream(() => assert.fail("plain HTTP to loopback must not use a proxy"));
  const fetchTrusted = (url, init) => createPublicFetch(upstream)(url, init, [api.origin]);
  const response = await fetchTrusted(api.origin, { method: "POST", body: new URLSearchParams({ a: "1" }) });
  assert.equal((await response.json()).body, "a=1");
  assert.equal((await fetchPublicDocument(fetchTrusted, `${api.origin}/redirect?to=/a`, 100)).status, 307);
  await assert.rejects(
    fetchPublicDocument(fetchTrusted, `${api.origin}/download?mb=1`, 100),
    /exceeds 100 bytes/,
  );
});

test("the operator's proxy is chosen by scheme, except for the hosts in NO_PROXY", () => {
  const variables = {
    https_proxy: "a:1",
    ALL_PROXY: "http://b:2",
    NO_PROXY: ".corp.example, 10.0.0.0/8,::1",
  };
  const selectProxy = readProxySettings((name) => variables[name]);
  const expectedHosts = {
    "https://api.example": "a:1",
    "http://api.example": "b:2",
    "https://notcorp.example": "a:1",
    "https://11.0.0.1": "a:1",
    "https://corp.example": undefined,
    "https://git.corp.example": undefined,
    "https://10.2.3.4": undefined,
    "https://[::1]": undefined,
  };
  for (const [url, expected] of Object.entries(expectedHosts)) {
    assert.equal(selectProxy(new URL(url))?.host, expected, url);
  }
});

test("plain HTTP to another host is forwarded to the operator's proxy as a URL", async () => {
  using proxy = await startUpstream();
  using upstream = createUpstream(() => new URL(`http://operator:secret@${proxy.address}`));
  const response = await createPublicFetch(upstream)("http://api.example/a?b", {}, ["http://api.example"]);
  const { url, headers } = await response.json();
  assert.deepEqual([url, headers.host], ["http://api.example/a?b", "api.example"]);
  assert.equal(headers["proxy-authorization"], `Basic ${btoa("operator:secret")}`);
});

test("a SOCKS proxy is an error, and is not bypassed", () => {
  const selectProxy = readProxySettings((name) => name === "ALL_PROXY" ? "socks5://a:1" : undefined);
  assert.throws(() => selectProxy(new URL("https://api.example")), /must be http:\/\/ or https:\/\/ URLs/);
});

test("the egress process starts on first use, and restarts with the current config after a growing delay", async () => {
  const clock = createFakeClock();
  const children = [];
  function spawnProcess() {
    const exit = Promise.withResolvers();
    const child = { exit: exit.resolve, exited: exit.promise, kill: () => (exit.resolve(), exit.promise) };
    child.api = {
      applyConfig: (config) => Promise.resolve(child.config = config),
      handleGatewayRequest: () => 7,
    };
    return children[children.push(child) - 1];
  }
  const egress = createEgress({ spawn: spawnProcess, clock, log: { error() {} }, socketsDirectory: "" });
  await egress.applyConfig({ connections: [] });
  await clock.advance(1000);
  assert.equal(children.length, 0);
  assert.equal((await Promise.all([egress.callEgress("method", []), clock.advance(0)]))[0], 7);
  for (const delayMs of [100, 200]) {
    const count = children.length;
    children.at(-1).exit("SIGKILL");
    await clock.advance(delayMs - 1);
    await egress.applyConfig({ connections: [delayMs] });
    assert.equal(children.length, count);
    await clock.advance(1);
    assert.deepEqual(children[count].config, { connections: [delayMs] });
  }
  await egress.close();
  await clock.advance(60_000);
  assert.equal(children.length, 3);
});

test("testPlugin gives a placeholder or the test's credential, and checks the grant if it is given", async () => {
  const values = [];
  const install = (host) => values.push(host.getCredential("tracker"));
  await testPlugin(install);
  await testPlugin(install, { credentials: { tracker: "test-token" } });
  assert.deepEqual(values, ["bulkhead_placeholder_7_tracker", "test-token"]);
  await assert.rejects(
    testPlugin(install, { connections: [] }),
    /needs permissions: \{ connections: \[tracker\] \}/,
  );
});
