/** Converts the arguments and variables of a client's stdio server. */
import { getVariableNameError } from "../../../launcher/policy/validate_grants.ts";
import { expandPath, statPath } from "../../../lib/fs/paths.ts";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { isSecureUrl } from "../../../lib/loopback.ts";
import type { ServerCommand } from "../command_line.ts";
import { escapeLiteral, omitEmptyValues } from "../server_draft.ts";
import { hasPlainHost, isPlainValue, isSensitiveName, isWordSequence } from "./plain_values.ts";
import type { ValueConverter } from "./value_converter.ts";

/** Where the token in a variable such as `GITHUB_TOKEN` is sent, by its prefix, unless the entry has an address. */
const KNOWN_SERVICES = new Map<string, { origin: string; header?: string }>([
  ["BRAVE", { origin: "https://api.search.brave.com", header: "X-Subscription-Token" }],
  ["FIRECRAWL", { origin: "https://api.firecrawl.dev" }],
  ["GITHUB", { origin: "https://api.github.com" }],
  ["GITLAB", { origin: "https://gitlab.com" }],
  ["NOTION", { origin: "https://api.notion.com" }],
]);
const TOKEN_VARIABLE = /^([A-Z\d]+)_((PERSONAL_)?ACCESS_TOKEN|(API_)?TOKEN|API_KEY)$/;
/** The server would send its credential to the client's proxy, or look for programs outside its sandbox. */
const HOST_VARIABLE =
  /^(PATH|HOME|TMPDIR|APPDATA|NODE_(PATH|OPTIONS|EXTRA_CA_CERTS)|(HTTPS?|ALL|NO)_PROXY)$/i;

/** Returns the connection for the token in the variable `name`, if its origin is known. */
function findConnection(name: string, env: Record<string, string>): JsonObject | undefined {
  const prefix = TOKEN_VARIABLE.exec(name)?.[1];
  if (!prefix || !env[name]) return undefined;
  const service = KNOWN_SERVICES.get(prefix);
  const addressName = new RegExp(`^(${prefix}_(\\w+_)?(URL|HOST|ENDPOINT)|BASE_URL)$`);
  const addresses = Object.entries(env).filter(([key, value]) => addressName.test(key) && value);
  const address = addresses[0]?.[1] ?? service?.origin ?? "";
  const url = addresses.length <= 1 && !address.includes("$") && isPlainValue(address)
    ? URL.parse(address)
    : null;
  return url && isSecureUrl(url)
    ? omitEmptyValues({ origins: [url.origin], header: service?.header })
    : undefined;
}

/** A sandbox has another working directory and home, so a relative path is resolved against `base`. */
export function resolvePathArgument(argument: string, base: string): string {
  const isRelative = /^(~|\.\.?)(\/|$)/.test(argument) ||
    /^\w[\w./-]*\.\w+$/.test(argument) && statPath(expandPath(argument, base));
  return isRelative ? expandPath(argument, base) : argument;
}

/** A bare name is looked up on `PATH`. */
export const resolveProgram = (command: string, base: string): string =>
  /^[^$].*\//.test(command) ? expandPath(command, base) : command;

function convertArguments(args: string[], base: string, converter: ValueConverter): string[] {
  let previousFlag = "";
  return args.map((argument, index) => {
    const valueName = previousFlag;
    const [, flag = "", value] = /^(--[A-Za-z][\w.-]*|-[A-Za-z](?==|$))(?:=(.*))?$/s.exec(argument) ?? [];
    const isFlag = flag !== "" && isWordSequence(flag) &&
      (flag.startsWith("--") || !isSensitiveName(valueName));
    previousFlag = isFlag && value === undefined ? flag : "";
    if (isFlag && value === undefined) return flag;
    const [name, text] = isFlag ? [flag, value!] : [valueName, argument];
    // Judged before it is resolved, which would make any text look like a path.
    const isPlain = converter.convertPlainValue(text, name) !== undefined;
    const converted = converter.convertValue(
      isPlain ? resolvePathArgument(text, base) : text,
      name,
      name ? `the argument ${name}` : `its server's argument ${index + 1}`,
      name.length > 2 ? name : `argument_${index + 1}`,
    );
    // Only a leading "$" is escaped in text with no variable.
    return isFlag
      ? `${flag}=${converted.includes("${") ? converted : converted.replace(/^\$\$/, "$$")}`
      : converted;
  });
}

/** Suggests the grants for the paths and addresses among `values`, which a trial may not use. */
function listGrantHints(values: string[], connections: JsonObject[]): string[] {
  const origins = connections.flatMap(({ origins }) => origins as string[]);
  const paths = values.filter((value) => /^\/./.test(value) && isPlainValue(value) && statPath(value));
  const hosts = values.flatMap((value) => {
    // With a "/", "?" or "#" in a password, a part of it would be parsed as the host.
    const url = /^\w+:\/\/([^/?#]*@)?[^@$]*$/.test(value) ? URL.parse(value) : null;
    return url?.host && hasPlainHost(url) && !origins.includes(url.origin) ? url.host : [];
  });
  return Object.entries({ read: paths, net: hosts }).filter(([, subjects]) => subjects.length > 0).map((
    [kind, subjects],
  ) =>
    `Its settings grant nothing. It may need permissions: { ${kind}: ${
      JSON.stringify([...new Set(subjects)])
    } }`
  );
}

/** Relative paths start from `base`. */
export function convertLocalEntry(
  server: ServerCommand,
  base: string,
  converter: ValueConverter,
): JsonObject {
  const { draft, convertValue, addConnection, expandPathVariables } = converter;
  const program = "command" in server ? resolveProgram(server.command, base) : "";
  if ("command" in server && !isWordSequence(program) && !statPath(program)) {
    throw new Error('Its command is not a program on this host. Install it, and use "bulkhead mcp add".');
  }
  const env = Object.entries(server.env).flatMap(([name, value]): [string, unknown][] => {
    // An unquoted key of several lines in an envFile is parsed as names.
    const isName = /^[A-Za-z_]\w*$/.test(name) && isWordSequence(name);
    if (!isName || HOST_VARIABLE.test(name) || "package" in server && getVariableNameError(name)) {
      draft.notes.push(isName ? `env.${name} was omitted.` : "A variable with an unusual name was omitted.");
      return [];
    }
    const connection = findConnection(name, server.env);
    if (!connection) return [[name, convertValue(value, name, `env.${name}`)]];
    return [[name, { connection: addConnection(connection, `env.${name}`) }]];
  });
  const args = convertArguments(server.args, base, converter);
  const plainValues = [...args, ...env.map(([, value]) => String(value))];
  const urls = [...server.args, ...Object.values(server.env)].filter((value) => value.includes("://"));
  draft.notes.push(
    ...listGrantHints([...plainValues, ...urls.map(expandPathVariables)], Object.values(draft.connections)),
  );
  return omitEmptyValues({
    ..."command" in server
      ? { command: converter.convertPlainValue(program) ?? escapeLiteral(program) }
      : { package: server.package, bin: server.bin },
    args,
    env: Object.fromEntries(env),
  });
}
