/** What the tests of the egress proxy share. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { listChildProcesses } from "./processes.ts";
import { createHome, getFixturePath } from "./server.ts";
import { createCertificate } from "./tls_server.ts";
import { startUpstream } from "./upstream.ts";

export const PROBE_SOURCE = Deno.readTextFileSync(getFixturePath("egress/probe/mod.ts"));

/** Writes a copy of the probe plugin to `home`, and returns its config entry. */
export async function addProbe(home, name, permissions) {
  await home.write(`${name}/mod.ts`, PROBE_SOURCE);
  return { use: `./${name}`, config: { namespace: name }, permissions };
}

/** A home, and `count` HTTPS servers whose private CA is in `caFile`. `cleanup` disposes of them. */
export async function createEgressSetup(cleanup, count = 1) {
  const home = cleanup.use(await createHome());
  const certificate = createCertificate(home.root, "private-ca");
  const upstreams = [];
  while (upstreams.length < count) upstreams.push(cleanup.use(await startUpstream(certificate)));
  return { home, upstreams, certificate, caFile: join(home.root, "private-ca.pem") };
}

export async function callProbe(client, namespace, action, payload = {}) {
  const { status, body } = await client.action(namespace, action, payload);
  assert.equal(status, 200, JSON.stringify(body));
  return body;
}

export const findEgressProcess = (server) =>
  listChildProcesses(server.pid).find(({ args }) => args.at(-1)?.endsWith("egress/main.ts"));

export const getEgressSocket = (pid) =>
  /HTTPS_PROXY=unix:([^\0]+)/.exec(Deno.readTextFileSync(`/proc/${pid}/environ`))[1];
