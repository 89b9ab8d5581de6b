/** The Worker of a sandbox: it connects to the gateway, revokes its permission to do so, and only then loads the plugin. */
import type { SandboxTicket } from "../protocol/ipc/control.ts";
import type { CallCursor } from "./call_cursor.ts";
import { installChmodEmulation } from "./chmod_emulation.ts";
import { disableListening } from "./disable_listening.ts";
import { routeAgentsThroughEgress } from "./node_compat/egress_agents.ts";
import { registerFacadeHook } from "./node_compat/facade_hook.ts";
import { installProtoSetter } from "./node_compat/proto_setter.ts";
import { serveGateway } from "./session.ts";
import { installSystemInfo } from "./node_compat/system_info.ts";
import { runMcpServer } from "./mcp_server/run_server.ts";
import { SERVER_EXPORTS } from "./mcp_server/node_environment.ts";

const self = globalThis as unknown as Pick<Worker, "onmessage" | "postMessage">;

const {
  socket,
  secret,
  memoryMb,
  usesNpm,
  hasNetwork,
  egressSocket,
  emulatesChmod,
  grantedHome,
  serverLaunch,
  cursor,
} = await new Promise<
  SandboxTicket & { cursor: CallCursor }
>((resolve) => self.onmessage = ({ data }) => resolve(data));
const connection = await Deno.connect({ transport: "unix", path: socket });
Deno.permissions.revokeSync({ name: "read", path: socket });
Deno.permissions.revokeSync({ name: "write", path: socket });
Deno.permissions.revokeSync({ name: "net", host: `unix:${socket}` });

if (grantedHome !== undefined) Deno.env.set("HOME", grantedHome);
disableListening(hasNetwork);
if (egressSocket) routeAgentsThroughEgress(egressSocket);
if (emulatesChmod) installChmodEmulation();
installProtoSetter();
installSystemInfo(memoryMb);
if (usesNpm) registerFacadeHook(serverLaunch && SERVER_EXPORTS);
if (serverLaunch) {
  // The launcher's poll enforces the memory limit, because the Worker does not know when a server is busy.
  self.postMessage(false);
  // As an uncaught error, a failure to load ends the process.
  runMcpServer(connection, secret, serverLaunch).catch(reportError);
} else {
  // Aborting a call often leaves a rejected promise without a handler, and by default that ends a Worker.
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    console.error("Unhandled rejection:", event.reason);
  });
  serveGateway(connection, secret, cursor, (busy) => self.postMessage(busy));
}
