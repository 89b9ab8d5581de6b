/** The egress proxy against a direct `fetch`, and its memory during a large download. */
import assert from "node:assert/strict";
import { callProbe, createEgressSetup, findEgressProcess, PROBE_SOURCE } from "../support/egress.ts";
import { inspectProcess } from "../support/processes.ts";
import { startDeployment } from "./deployment.ts";
import { computeRatios, measureMs, measureRounds, printReport, runWrk } from "./measure.ts";

const DOWNLOAD_MB = 200;
const TOKEN = "bench-0123456789abcdef0123456789abcdef";
const NAMESPACES = ["direct", "proxied"];

/** As cheap as possible, so that its share of the cores does not hide the proxy's cost. */
function startApi(certificate) {
  return Deno.serve(
    { hostname: "127.0.0.1", port: 0, ...certificate, onListen() {} },
    (request) =>
      request.headers.get("authorization") === `Bearer ${TOKEN}`
        ? new Response('{"id":1,"title":"An issue","state":"open"}')
        : new Response("Not JSON", { status: 401 }),
  );
}

export async function benchEgress(cleanup) {
  const { upstreams: [files], caFile, certificate } = await createEgressSetup(cleanup);
  const origins = [`https://127.0.0.1:${cleanup.use(startApi(certificate)).addr.port}`, files.origin];
  const permissions = { direct: { net: ["127.0.0.1"] }, proxied: { connections: ["api"] } };
  const server = await startDeployment(cleanup, "SQLite", {
    env: { DENO_CERT: caFile },
    files: Object.fromEntries(NAMESPACES.map((name) => [`${name}/mod.ts`, PROBE_SOURCE])),
    basePlugins: [],
    config: {
      connections: { api: { origins } },
      plugins: NAMESPACES.map((namespace) => (
        {
          use: `./${namespace}`,
          config: { namespace },
          permissions: permissions[namespace],
          isolation: "per_user",
        }
      )),
    },
  });
  const alice = server.as("alice");
  assert.equal((await alice.call("PUT", "/api/connections/api", { value: TOKEN })).status, 200);
  const { placeholder } = await callProbe(alice, "proxied", "inspect", { connection: "api" });
  const getHeaders = (namespace) => ({
    authorization: `Bearer ${namespace === "direct" ? TOKEN : placeholder}`,
  });
  const measureBoth = (measure) =>
    measureRounds(Object.fromEntries(NAMESPACES.map((namespace) => [namespace, () => measure(namespace)])));

  for (const connections of [32, 1]) {
    const rates = await measureBoth((namespace) =>
      runWrk({
        url: `${server.url}/api/plugins/${namespace}/actions/get_json`,
        headers: { authorization: `Bearer ${alice.token}` },
        body: JSON.stringify({ url: origins[0], headers: getHeaders(namespace) }),
        connections,
      })
    );
    const ratios = computeRatios(rates.proxied, rates.direct);
    const title = `An action with one keep-alive HTTPS request, ${connections} in flight`;
    printReport(title, "calls/s", rates, ["proxied / direct", ratios, "≥", 0.5]);
  }

  const { pid } = findEgressProcess(server);
  const growths = [];
  const times = await measureBoth(async (namespace) => {
    const samples = [inspectProcess(pid).privateMb];
    const timer = setInterval(() => samples.push(inspectProcess(pid).privateMb), 20);
    const payload = { url: `${files.origin}/download?mb=${DOWNLOAD_MB}`, headers: getHeaders(namespace) };
    const durationMs = await measureMs(async () =>
      assert.deepEqual(await callProbe(alice, namespace, "download", payload), {
        byteCount: DOWNLOAD_MB * 2 ** 20,
      })
    ).finally(() => clearInterval(timer));
    if (namespace === "proxied") growths.push(Math.max(...samples) - samples[0]);
    return durationMs;
  });
  printReport(`A ${DOWNLOAD_MB} MB download`, "ms", times, [
    "peak growth of the egress process, MB",
    growths,
  ]);
}
