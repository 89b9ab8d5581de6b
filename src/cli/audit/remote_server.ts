import type { RemoteServer } from "../../protocol/mcp_server.ts";

/** The fields of a plugin's report that differ for a remote server, which has no sandbox. */
export function describeRemoteServer({ url, headers }: RemoteServer) {
  const { origin } = new URL(url);
  return {
    reads: [...Object.keys(headers).map((name) => `its header ${name}`), "all its users' calls"],
    sends_to: [origin],
    uses_egress_proxy: true,
    kernel_protections: [] as string[],
    risks: [] as string[],
    args: [] as string[],
    env: [] as string[],
    kernel_rules: null,
    summary: [`It runs at ${origin}, where nothing confines what it does with its users' calls.`],
  };
}
