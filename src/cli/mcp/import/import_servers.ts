/** `mcp import`. One server that cannot be imported does not stop the others. */
import { resolve } from "node:path";
import { stringify } from "yaml";
import { getErrorMessage } from "../../../lib/errors.ts";
import { readConfigEntries } from "../../packages/config_entries.ts";
import { APPLY_HINT, canPrompt, printLines, requireConsent, type Session } from "../../session.ts";
import { assertNameAvailable, assertNoForeignData, saveDrafts, type TriedDraft } from "../save_servers.ts";
import { fillUnsetVariables, omitEmptyValues, type ServerDraft } from "../server_draft.ts";
import { parseDraft, pinPackage, tryServer } from "../try_server.ts";
import { getWorkspaceDirectory, readClientFile } from "./client_file.ts";
import { convertClientEntry, toServerName } from "./convert_entry.ts";

interface ImportOptions {
  yes?: boolean;
  only?: string[];
}

function selectServers(path: string, names: string[] | undefined): [string, unknown][] {
  const servers = readClientFile(path);
  const missingName = names?.find((name) => !servers.some(([key]) => key === name));
  if (missingName !== undefined) throw new Error(`${path} has no server named "${missingName}".`);
  return servers.filter(([name]) => names?.includes(name) ?? true);
}

/** Runs `work`, and reports its failure as a skipped server. */
async function skipOnFailure(session: Session, name: string, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    session.signal.throwIfAborted();
    printLines(`Skipped ${name}: ${getErrorMessage(error)}`);
  }
}

async function convertServers(session: Session, path: string, names?: string[]): Promise<ServerDraft[]> {
  const config = await readConfigEntries(session.hostPaths);
  const context = {
    workspaceDirectory: getWorkspaceDirectory(path),
    usedVariables: new Set(config.text.match(/\bMCP_\w+/g)),
    // A remote server may have a connection of its own name.
    usedConnections: new Set(Object.keys({ ...config.connections, ...config.mcpServers })),
  };
  const drafts: ServerDraft[] = [];
  for (const [key, raw] of selectServers(path, names)) {
    const name = toServerName(key);
    await skipOnFailure(session, name, async () => {
      assertNameAvailable(config, name);
      const draft = convertClientEntry(name, raw, context);
      parseDraft(session.hostPaths, config, draft);
      await assertNoForeignData(session.hostPaths, draft);
      config.mcpServers = { ...config.mcpServers, [name]: draft.entry };
      config.connections = { ...config.connections, ...draft.connections };
      context.usedConnections.add(name);
      drafts.push(draft);
    });
  }
  return drafts;
}

function printPreview(drafts: ServerDraft[]): void {
  const sections = omitEmptyValues({
    connections: Object.assign({}, ...drafts.map(({ connections }) => connections)),
    mcp_servers: Object.fromEntries(drafts.map(({ name, entry }) => [name, entry])),
  });
  printLines(
    "To add to the config. Each server may reach its url and its connections' origins, and gets the variables shown:",
    ...stringify(sections, { lineWidth: 0 }).split("\n").map((line) => line && `  ${line}`),
  );
}

/** A server that cannot serve yet is disabled, since an unset variable would make the whole config invalid. */
async function tryDraft(session: Session, draft: ServerDraft, mayAsk: boolean): Promise<TriedDraft> {
  await pinPackage(session, draft);
  const trial = draft.entry.enabled === false ? undefined : await tryServer(session, draft, mayAsk);
  if (!trial || trial.error || fillUnsetVariables(draft).unsetNames.length > 0) draft.entry.enabled = false;
  return { draft, trial };
}

export async function importServers(session: Session, file: string, options: ImportOptions): Promise<void> {
  const drafts = await convertServers(session, resolve(file), options.only);
  const triedDrafts: TriedDraft[] = [];
  if (drafts.length > 0) {
    printPreview(drafts);
    if (!options.yes) await requireConsent(session, "Try these servers, and add them?");
  }
  for (const draft of drafts) {
    await skipOnFailure(session, draft.name, async () => {
      triedDrafts.push(await tryDraft(session, draft, !options.yes && canPrompt()));
    });
  }
  if (triedDrafts.length === 0) throw new Error("No server was imported. Nothing was changed.");
  await saveDrafts(session, triedDrafts);
  printLines(APPLY_HINT);
}
