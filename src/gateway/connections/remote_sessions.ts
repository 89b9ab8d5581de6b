import { type CredentialId, SHARED_OWNER } from "../../protocol/credentials.ts";
import type { ManagedPlugin } from "../plugins/managed_plugin.ts";

/**
 * After a credential has changed, ends the sessions with remote MCP servers that used it, which may belong to another
 * account. With `isSaved`, reads the tools that the new credential gives.
 */
export function renewRemoteSessions(
  plugins: ManagedPlugin[],
  { connection, owner }: CredentialId,
  isSaved: boolean,
): Promise<unknown> {
  return Promise.all(plugins.map(({ spec, version }) => {
    if (!version?.remoteTools || !spec.permissions.connections.includes(connection)) return;
    for (const session of version.listProcesses()) {
      if (owner === SHARED_OWNER || session.userId === owner) session.retire();
    }
    return isSaved && version.remoteTools.reloadTools(owner);
  }));
}
