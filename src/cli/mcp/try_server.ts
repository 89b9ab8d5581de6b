/** Starts a server once, in its real sandbox, with temporary data and no user's credential. */
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { bindConnections } from "../../launcher/config/connections.ts";
import { parseMcpServerConfig } from "../../launcher/config/mcp_server_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import type { PluginConfig } from "../../launcher/config/plugin_config.ts";
import type { StoredOutcome } from "../../launcher/reload/load_state.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { containsPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import type { JsonObject } from "../../lib/json/parse.ts";
import { getPackageName } from "../../protocol/mcp_server.ts";
import { hasExactVersion } from "../audit/mcp_servers.ts";
import { type ConfigEntries, readConfigEntries } from "../packages/config_entries.ts";
import { loadInIsolation } from "../packages/dry_run.ts";
import { validatePluginConfig } from "../packages/validate_plugin.ts";
import { parsePinnedVersion, runDenoInstall } from "../packages/npm/npm.ts";
import { parseWithoutSecrets } from "../packages/requested_connections.ts";
import { printLines, type Session } from "../session.ts";
import { escapeLiteral, fillUnsetVariables, type ServerDraft, TRIAL_HOST } from "./server_draft.ts";

export interface Trial {
  /** Why the server did not start. */
  error?: string;
  outcome: StoredOutcome;
}

/** Each grant may reveal the next denial. */
const MAX_TRIALS = 5;

/** Returns the entry as it would be once enabled. Throws if the config would refuse it. */
export function parseDraft(hostPaths: HostPaths, config: ConfigEntries, draft: ServerDraft): PluginConfig {
  const entry = { ...fillUnsetVariables(draft).filledEntry, enabled: true };
  const server = parseMcpServerConfig(draft.name, entry, hostPaths, dirname(hostPaths.configFile));
  const connections = Object.entries({ ...config.connections, ...draft.connections })
    .map(([name, raw]) => parseWithoutSecrets(name, raw));
  return { ...bindConnections(server, connections), configLocation: `mcp_servers.${draft.name}` };
}

/** Replaces a tag, a range or no version in the draft's `package` with the version that it selects now. */
export async function pinPackage(session: Session, { entry }: ServerDraft): Promise<void> {
  const specifier = entry.package;
  if (typeof specifier !== "string" || hasExactVersion(specifier)) return;
  const name = getPackageName(specifier);
  const server = specifier === `npm:${name}` ? `${specifier}@latest` : specifier;
  const directory = session.createTempDirectory(crypto.randomUUID());
  await session.runStep(
    `Resolving ${server}`,
    (progress) => runDenoInstall(directory, { server }, {}, progress, "--lockfile-only"),
  );
  const { specifiers } = JSON.parse(await Deno.readTextFile(join(directory, "deno.lock")));
  entry.package = `npm:${name}@${parsePinnedVersion(Object.values(specifiers)[0])}`;
}

/** Returns indented lines with the tools and the denials of a load. */
export function describeOutcome({ tools, denials = [] }: StoredOutcome): string[] {
  return [
    ...tools.length > 0 ? [`  Tools: ${tools.map(({ name }) => name).join(", ")}`] : [],
    ...denials.map(({ kind, subject, grant }) =>
      `  Denied: ${`${kind} ${subject}`.trim()}. ${
        grant ? `To grant it: ${grant}` : "No permission grants it."
      }`
    ),
  ];
}

/** Returns the likely causes of a failed start that the server does not report as denials. */
function describeFailureCauses({ mcpServer, permissions }: PluginConfig): string[] {
  const { read, write, execute = [] } = permissions;
  const lines = [...new Set([...read, ...write, ...execute])].filter((path) => !statPath(path))
    .map((path) => `  The granted path ${path} does not exist.`);
  if (mcpServer?.kind !== "command") return lines;
  lines.push(
    "  A program needs its installation under permissions.execute, and its scripts under permissions.read.",
  );
  const program = resolveRealPath(mcpServer.command);
  if (program !== mcpServer.command && !execute.some((path) => containsPath(path, program))) {
    lines.push(`  ${mcpServer.command} is a link to ${program}, which is outside permissions.execute.`);
  }
  return lines;
}

function describeTrial(server: PluginConfig, { error, outcome }: Trial): string[] {
  const { name, permissions } = server;
  const toolCount = outcome.tools.length;
  const [reason, ...details] = error?.split("\n") ?? [];
  const needsSignIn = !error && toolCount === 0 && permissions.connections.length > 0;
  return [
    error
      ? `${name} failed its trial. ${reason}`
      : `${name} responds, with ${toolCount} tool${toolCount === 1 ? "" : "s"}.`,
    ...details.map((line) => `  ${line}`),
    ...describeOutcome(outcome),
    ...needsSignIn ? ["  It may list its tools once a user has connected it, on the Connections page."] : [],
    ...error ? describeFailureCauses(server) : [],
  ];
}

async function runTrial(session: Session, server: PluginConfig): Promise<Trial> {
  await validatePluginConfig(session.hostPaths, server);
  try {
    const { failure, outcome } = await session.runStep(
      `Trying ${server.name}`,
      () => loadInIsolation(session, server),
    );
    const denials = outcome.denials?.filter(({ subject }) => !subject.startsWith(TRIAL_HOST));
    return { error: failure?.error, outcome: { ...outcome, denials } };
  } catch (error) {
    // A remote server's failure rejects the launch.
    if (server.mcpServer?.kind !== "url" || session.signal.aborted) throw error;
    return {
      error: getErrorMessage(error).replace(/^The required plugin "[^"]*" did not load: /, ""),
      outcome: { source: server.use, failed: true, isGuard: false, tools: [] },
    };
  }
}

/** Asks for each grant separately, since the server itself reports its denials. Returns whether any was added. */
async function askForGrants(session: Session, { entry }: ServerDraft, { denials = [] }: StoredOutcome) {
  let hasGranted = false;
  for (const line of new Set(denials.flatMap(({ grant }) => grant ?? []))) {
    printLines(line);
    if (!await session.confirm("Grant this, and try again?")) continue;
    const permissions = (entry.permissions ??= {}) as JsonObject;
    for (const [kind, grant] of Object.entries<true | string[]>(parse(line).permissions)) {
      const granted = permissions[kind] as string[] | undefined;
      permissions[kind] = grant === true || [...granted ?? [], ...grant.map(escapeLiteral)];
    }
    hasGranted = true;
  }
  return hasGranted;
}

/**
 * Tries the server and prints the result. With `mayAsk`, a server that does not start gets the grants that the
 * operator confirms, which are added to `draft`. A remote server with an unset variable is not contacted.
 */
export async function tryServer(
  session: Session,
  draft: ServerDraft,
  mayAsk: boolean,
): Promise<Trial | undefined> {
  const config = await readConfigEntries(session.hostPaths);
  for (let trialCount = 1;; trialCount++) {
    const server = parseDraft(session.hostPaths, config, draft);
    if (server.mcpServer?.kind === "url" && fillUnsetVariables(draft).unsetNames.length > 0) return undefined;
    const trial = await runTrial(session, server);
    printLines(...describeTrial(server, trial));
    const mayRetry = trial.error && mayAsk && trialCount < MAX_TRIALS;
    if (!mayRetry || !await askForGrants(session, draft, trial.outcome)) return trial;
  }
}
