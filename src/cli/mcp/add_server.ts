/** `mcp add`. Its flags are the operator's consent, and its values are config text, in which variables are expanded. */
import { isSecretName } from "../../launcher/config/interpolation.ts";
import { isSecretHeader } from "../../launcher/config/remote_servers.ts";
import { expandPath } from "../../lib/fs/paths.ts";
import type { JsonObject } from "../../lib/json/parse.ts";
import { type ConfigEntries, readConfigEntries } from "../packages/config_entries.ts";
import { APPLY_HINT, canPrompt, printLines, type Session } from "../session.ts";
import { parseServerCommand } from "./command_line.ts";
import { resolvePathArgument, resolveProgram } from "./import/local_entry.ts";
import { parseHeaderLine } from "./import/remote_entry.ts";
import { resolveConnectionFlags } from "./connection_flags.ts";
import { assertNameAvailable, assertNoForeignData, saveDrafts } from "./save_servers.ts";
import {
  assertVariablesSet,
  createDraft,
  escapeLiteral,
  omitEmptyValues,
  type ServerDraft,
} from "./server_draft.ts";
import { parseDraft, pinPackage, tryServer } from "./try_server.ts";

type ListOption =
  | "read"
  | "write"
  | "execute"
  | "net"
  | "env"
  | "header"
  | "connection"
  | "origin"
  | "approve";

export interface AddOptions extends Partial<Record<ListOption, string[]>> {
  data?: boolean;
  sharedStore?: boolean;
  bin?: string;
}

const VARIABLE = /\$\{|^\$[A-Za-z_]\w*$/;

function parseAssignment(text: string): [string, string] {
  const [, name, value] = /^([A-Za-z_]\w*)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new Error("--env must have the form NAME=VALUE.");
  return [name, value!];
}

/** Refuses a secret as text: the config is read, copied and committed more widely than the environment. */
function assertNoLiteralSecret(
  name: string,
  value: string,
  hasSecretName = isSecretName(name.replaceAll("-", "_")),
): void {
  const url = URL.parse(value);
  for (const [key, text] of url?.searchParams ?? []) assertNoLiteralSecret(key, text);
  if (!value || VARIABLE.test(value) || !hasSecretName && !url?.password) return;
  throw new Error(
    `The value of ${name} is a secret, which does not belong in the config. ` +
      "Use --connection, or write '${VARIABLE}' in single quotes and set that variable.",
  );
}

function parseTarget(target: string, args: string[]) {
  if (!/^https?:\/\//i.test(target)) return parseServerCommand(target, args);
  return { url: target, args, env: {} };
}

function buildDraft(config: ConfigEntries, name: string, words: string[], options: AddOptions): ServerDraft {
  const base = Deno.cwd();
  const resolvePaths = (paths?: string[]) => paths?.map((path) => escapeLiteral(expandPath(path, base)));
  const { args, env: inlineEnv, ...source } = parseTarget(words[0]!, words.slice(1));
  const env: JsonObject = { ...inlineEnv, ...Object.fromEntries(options.env?.map(parseAssignment) ?? []) };
  const headers = Object.fromEntries(options.header?.map(parseHeaderLine) ?? []);
  for (const [key, value] of Object.entries(env)) assertNoLiteralSecret(key, String(value));
  for (const [key, value] of Object.entries(headers)) {
    assertNoLiteralSecret(key, value, isSecretHeader(key, value) || isSecretName(key.replaceAll("-", "_")));
  }
  if ("url" in source) assertNoLiteralSecret("the URL", source.url);
  args.forEach((argument, index) => {
    const pair = argument.startsWith("-") ? argument : `${args[index - 1]}=${argument}`;
    const [, flag = `argument ${index + 1}`, value] = /^(--[\w-]+)=(.*)$/s.exec(pair) ?? [];
    assertNoLiteralSecret(flag, value ?? argument);
  });

  const url = "url" in source ? source.url : undefined;
  const { placeholders, connection, definitions } = resolveConnectionFlags(options, config.connections, url);
  const draft = createDraft(
    name,
    omitEmptyValues({
      ...source,
      ..."command" in source && { command: resolveProgram(source.command, base) },
      ...options.bin && { bin: options.bin },
      args: args.map((argument) => resolvePathArgument(argument, base)),
      env: { ...env, ...placeholders },
      headers,
      connection,
      permissions: omitEmptyValues({
        read: resolvePaths(options.read),
        write: resolvePaths(options.write),
        execute: resolvePaths(options.execute),
        net: options.net,
        data: options.data,
        shared_store: options.sharedStore,
      }),
      approve: options.approve,
    }),
  );
  draft.connections = definitions;
  for (const name of Object.keys(definitions)) {
    draft.notes.push(
      `Each user saves a secret on the Connections page, or run "bulkhead connections set ${name} --user USER".`,
    );
  }
  return draft;
}

/** Adds the server that `words` start or locate, if it starts in its sandbox. */
export async function addServer(
  session: Session,
  name: string,
  words: string[],
  options: AddOptions,
): Promise<void> {
  const { hostPaths } = session;
  const config = await readConfigEntries(hostPaths);
  assertNameAvailable(config, name);
  const draft = buildDraft(config, name, words, options);
  assertVariablesSet(draft);
  parseDraft(hostPaths, config, draft);
  await assertNoForeignData(hostPaths, draft);
  await pinPackage(session, draft);
  const trial = await tryServer(session, draft, canPrompt());
  if (trial?.error) {
    const advice = "url" in draft.entry ? "" : " --read, --write, --execute, --net and --data grant access.";
    throw new Error(`Nothing was changed.${advice}`);
  }
  await saveDrafts(session, [{ draft, trial }]);
  printLines(APPLY_HINT);
}
