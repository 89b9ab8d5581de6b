/**
 * Entry point of the child process of `bulkhead chat`, which runs all of this directory. It is a client of the HTTP
 * API, and may access only the gateway's Unix socket. The launcher imports only types from here.
 * @module
 */
import { getErrorMessage } from "../../lib/errors.ts";
import type { AgentListing } from "../../protocol/http/threads.ts";
import { createApiClient } from "./api.ts";
import { createConversation } from "./conversation.ts";
import { runHeadless } from "./headless.ts";
import { runInteractive } from "./interactive.ts";
import { sanitizeForTerminal } from "./screen.ts";

export interface ClientOptions {
  socket: string;
  /** If set, the chat is headless. */
  prompt?: string;
  agent?: string;
  model?: string;
  /** Start-up warnings, which an interactive chat prints. */
  warnings: string[];
  logFile?: string;
}

const EXIT_TERMINATED = 143;
const PARENT_POLL_INTERVAL_MS = 500;

function assertConfigured(kind: "agent" | "model", name: string, names: string[]): void {
  if (names.includes(name)) return;
  throw new Error(`No ${kind} is named "${name}". config.yaml has: ${names.join(", ") || "none"}.`);
}

/** Checks `--agent` and `--model`. A single model is shown by the provider's name for it, and otherwise by its key. */
function resolveModelLabel(
  listing: AgentListing,
  { agent = "default", model }: ClientOptions,
): string | null {
  assertConfigured("agent", agent, listing.agents);
  if (model !== undefined) assertConfigured("model", model, listing.models);
  return listing.models.length > 1 ? model ?? listing.agent_models[agent]! : listing.model;
}

/** Returns the exit code. */
async function runClient(options: ClientOptions): Promise<number> {
  const api = createApiClient(options.socket);
  const conversation = createConversation(api, { agent: options.agent, model: options.model });
  let terminating: Promise<number> | undefined;
  const terminateClient = () =>
    terminating ??= conversation.cancelRun().then(() => Deno.exit(EXIT_TERMINATED));
  Deno.addSignalListener("SIGTERM", terminateClient);
  Deno.addSignalListener("SIGHUP", terminateClient);
  // stdin belongs to the user, so its EOF cannot signal that the launcher was killed. Poll the parent PID instead.
  const launcherPid = Deno.ppid;
  setInterval(() => Deno.ppid === launcherPid || terminateClient(), PARENT_POLL_INTERVAL_MS);
  try {
    const model = resolveModelLabel(await api.get<AgentListing>("/api/agent"), options);
    const code = options.prompt === undefined
      ? await runInteractive(api, conversation, model, options)
      : await runHeadless(conversation, options.prompt);
    return await (terminating ?? code);
  } catch (error) {
    console.error(sanitizeForTerminal(getErrorMessage(error)));
    return 1;
  }
}

Deno.exit(await runClient(JSON.parse(Deno.args[0]!)));
