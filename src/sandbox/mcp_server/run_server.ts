/** Runs an npm package's executable in the Worker, in the environment that Node.js would give it. */
import { BatchedWriter } from "../../protocol/ipc/batched_writer.ts";
import { encodeHello } from "../../protocol/ipc/hello.ts";
import { DENIED_NOTIFICATION, type ServerLaunch } from "../../protocol/mcp_server.ts";
import { createStandardInput, createStandardOutput } from "./standard_streams.ts";
import { installNodeEnvironment } from "./node_environment.ts";

const MAX_REPORTED_DENIALS = 32;
const EXIT_POLL_MS = 20;

/** Servers catch most permission errors, so each is reported when Deno's constructor assigns its `name`. */
function reportDenials(writer: BatchedWriter): void {
  const reported = new Set<string>();
  Object.defineProperty(Deno.errors.NotCapable.prototype, "name", {
    set(this: Error, value: string) {
      Object.defineProperty(this, "name", { value, writable: true, configurable: true, enumerable: true });
      const { message } = this;
      if (reported.size >= MAX_REPORTED_DENIALS || reported.has(message)) return;
      reported.add(message);
      writer.write(
        `${JSON.stringify({ jsonrpc: "2.0", method: DENIED_NOTIFICATION, params: { message } })}\n`,
      );
    },
  });
}

/** A Worker outlives its event loop, so it exits once the input has ended and nothing is pending. */
function exitWhenIdle(): void {
  const timer = setInterval(() => {
    if (process.getActiveResourcesInfo().length === 0) process.exit();
  }, EXIT_POLL_MS);
  Deno.unrefTimer(timer);
}

/** Only a computed import obeys Deno's read permission, so a hook sets the `import.meta.main` that it lacks. */
async function importAsMain(url: string): Promise<void> {
  const source = Deno.readTextFileSync(new URL(url));
  if (source.includes("import.meta.main")) {
    const hook = process.getBuiltinModule("node:module").registerHooks({
      load(loadedUrl, context, nextLoad) {
        if (loadedUrl !== url) return nextLoad(loadedUrl, context);
        hook.deregister();
        return {
          format: "module",
          source: source.replace(/^(#!.*)?/, "import.meta.main = true;"),
          shortCircuit: true,
        };
      },
    });
  }
  await import(url);
}

async function loadMainModule(program: string): Promise<void> {
  const Module = process.getBuiltinModule("node:module");
  const { pathToFileURL } = process.getBuiltinModule("node:url");
  const packageFile = Module.findPackageJSON(pathToFileURL(program));
  const isEsModule = program.endsWith(".mjs") ||
    !program.endsWith(".cjs") && packageFile &&
      JSON.parse(Deno.readTextFileSync(packageFile)).type === "module";
  // `runMain` sets `require.main`, by which a CommonJS module knows that it is the program.
  if (isEsModule) await importAsMain(pathToFileURL(program).href);
  else Module.runMain(program);
}

export async function runMcpServer(
  connection: Deno.Conn,
  secret: string,
  launch: ServerLaunch,
): Promise<void> {
  await connection.write(encodeHello(secret));
  // The gateway acknowledges with one byte, after which the connection carries no frames.
  await connection.read(new Uint8Array(1));
  // The replies to one read's requests are produced in microtasks, which all run before this callback.
  const writer = new BatchedWriter(connection, (flush) => queueMicrotask(() => process.nextTick(flush)));
  const stdin = createStandardInput(connection).once("end", exitWhenIdle);
  const stdout = createStandardOutput(writer);
  installNodeEnvironment(launch, stdin, stdout);
  reportDenials(writer);
  await loadMainModule(launch.program);
}
