/** The servers that Bulkhead is measured against. Each resolves to `{ url }`, or to `undefined` if it is not installed. */
import { join } from "node:path";
import { ROOT, waitUntil } from "../support/server.ts";
import { signalChild } from "../support/signal_child.ts";

const PEERS = join(ROOT, "tests/bench/peers");
const WORKERD = "npm:workerd@1.20261217.1";

export async function startPeer(name, program, buildArgs, cleanup) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const { port } = listener.addr;
  listener.close();
  let child;
  try {
    const env = { PYTHONDONTWRITEBYTECODE: "1" };
    child = new Deno.Command(program, {
      args: buildArgs(port),
      cwd: PEERS,
      env,
      stdout: "null",
      stderr: "null",
    })
      .spawn();
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    return console.log(`Skipping ${name}: ${program} is not installed. See docs/performance.md.`);
  }
  cleanup.defer(() => (signalChild(child, "SIGKILL"), child.status));
  const url = `http://127.0.0.1:${port}`;
  await waitUntil(
    () => fetch(url).then((response) => response.text().then(() => true), () => false),
    `${name} to listen`,
  );
  return { url };
}

const createDenoStarter = (name, file) => (cleanup) =>
  startPeer(
    name,
    Deno.execPath(),
    (port) => ["run", "--allow-all", "--unstable-no-legacy-abort", file, `${port}`],
    cleanup,
  );

export const startHono = createDenoStarter("Hono", "hono.ts");
export const startMcpServer = createDenoStarter("McpServer", "mcp.ts");

export function startFastApi(cleanup) {
  const flags = "fastapi_app:app --loop uvloop --http httptools --no-access-log --port".split(" ");
  return startPeer("FastAPI", Deno.env.get("UVICORN") ?? "uvicorn", (port) => [...flags, `${port}`], cleanup);
}

export async function startWorkerd(cleanup) {
  const find = `import workerd from "${WORKERD}"; console.log(workerd.default)`;
  const found = await new Deno.Command(Deno.execPath(), { args: ["eval", "--no-config", find] }).output();
  const binary = new TextDecoder().decode(found.stdout).trim() || "workerd";
  return startPeer(
    "workerd",
    binary,
    (port) => ["serve", "workerd.capnp", `--socket-addr=http=127.0.0.1:${port}`],
    cleanup,
  );
}
