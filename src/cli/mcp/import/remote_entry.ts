/** Converts a client's remote server, or its `mcp-remote` bridge, to an entry with `url`. */
import { RESERVED_HEADER } from "../../../launcher/config/connections.ts";
import { isSecretName } from "../../../launcher/config/interpolation.ts";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { omitEmptyValues, TRIAL_HOST } from "../server_draft.ts";
import type { ClientEntry } from "./client_file.ts";
import { isSensitiveName, isWordSequence } from "./plain_values.ts";
import type { ValueConverter } from "./value_converter.ts";

export interface RemoteEntry extends Pick<ClientEntry, "headers" | "auth"> {
  url: string;
}

/** Parses `Name: value`. An error does not quote it. */
export function parseHeaderLine(line: string): [string, string] {
  const [, name, value] = /^\s*([\w-]+)\s*:\s*(.*)$/s.exec(line) ?? [];
  if (!name) throw new Error('A --header must have the form "Name: value".');
  return [name, value!];
}

/** Reads the arguments of `mcp-remote`, which expands `${NAME}` from its `env`. */
export function parseBridgeArguments(
  args: string[],
  env: Record<string, string>,
  notes: string[],
): RemoteEntry {
  const words = args.map((argument) =>
    argument.replace(/\$\{(\w+)\}/g, (match, name) => Object.hasOwn(env, name) ? env[name]! : match)
  );
  const url = words.find((word, index) =>
    /^(https?:\/\/|\$\{)/.test(word) && words[index - 1] !== "--resource"
  );
  if (!url) throw new Error("Its mcp-remote command has no URL.");
  if (words.some((word) => /^--(?!(header|transport|allow-http|debug|silent)$)/.test(word))) {
    notes.push(
      "Of the options of mcp-remote, only --header was imported. The key tools limits a server's tools.",
    );
  }
  const headerLines = words.filter((_, index) => words[index - 1] === "--header");
  return { url, headers: Object.fromEntries(headerLines.map(parseHeaderLine)) };
}

/** Removes a user name and password, and the first query parameter whose name suggests a credential. */
function splitUrl(text: string) {
  const url = URL.parse(text);
  if (!url && !text.includes("${") || url && !/^https?:$/.test(url.protocol)) {
    throw new Error("Its url is not an http: or https: URL. Serve it on one, or add the server's program.");
  }
  const hasUserInfo = Boolean(url?.username || url?.password);
  // In a parameter without a value, the name itself may be the secret.
  const query = url?.searchParams.entries()
    .find(([name, value]) => value !== "" && isSensitiveName(name) && isWordSequence(name))?.[0];
  if (!url || !hasUserInfo && !query) return { bareUrl: text, hasUserInfo };
  url.username = url.password = "";
  if (query) url.searchParams.delete(query);
  return { bareUrl: url.href, hasUserInfo, query };
}

/** Replaces the path with a variable, if no other part may be a secret. The origin can then have a connection. */
function replaceUrlPath(
  text: string,
  { addVariable, convertPlainValue }: ValueConverter,
): string | undefined {
  const url = text.includes("$") ? null : URL.parse(text);
  if (!url || url.hash || !convertPlainValue(url.origin + url.search)) return undefined;
  const path = addVariable("path", "the path of its url, without the first slash", "mcp");
  return `${url.origin}/${path}${url.search}`;
}

export function convertRemoteEntry(remote: RemoteEntry, converter: ValueConverter): JsonObject {
  const { addVariable, addConnection, convertPlainValue, convertValue } = converter;
  const { bareUrl, hasUserInfo, query } = splitUrl(remote.url);
  const plainUrl = /^(https?:\/\/|\$\{[\w:]+\}$)/i.test(bareUrl)
    ? convertPlainValue(bareUrl) ?? replaceUrlPath(bareUrl, converter)
    : undefined;
  const origin = plainUrl && !bareUrl.includes("${") ? new URL(bareUrl).origin : undefined;
  const url = plainUrl && (origin || !query) ? plainUrl : addVariable(
    "url",
    `its url${hasUserInfo ? ", without the user name and password" : ""}`,
    `https://${TRIAL_HOST}/`,
  );
  const urlVariable = /^\$\{(\w+)\}$/.exec(url)?.[1];
  if (urlVariable) converter.draft.trialValues[urlVariable] = `https://${TRIAL_HOST}/`;
  let connection = origin && query
    ? addConnection({ origins: [origin], query }, `the query parameter ${query}`)
    : undefined;

  const headers = new Map<string, string>();
  for (const [name, value] of Object.entries(remote.headers)) {
    if (RESERVED_HEADER.test(name.toLowerCase())) continue;
    if (!isWordSequence(name)) throw new Error("One of its headers has a name that may be a secret.");
    const isAuthorization = name.toLowerCase() === "authorization";
    // A connection's own Authorization header has the Bearer scheme.
    const fitsConnection = isAuthorization ? /^bearer\s/i.test(value) : isSensitiveName(name) && value !== "";
    if (origin && !connection && fitsConnection) {
      const definition = omitEmptyValues({ origins: [origin], header: isAuthorization ? undefined : name });
      connection = addConnection(definition, `the header ${name}`);
    } else if (value.trim()) {
      // With such a name, only the egress process gets the value.
      const variableName = isSecretName(name) ? name : `${name}_secret`;
      headers.set(name, convertValue(value, name, `the header ${name}`, variableName));
    }
  }
  if (hasUserInfo) {
    const hint = "the USER:PASSWORD of its url, encoded in Base64";
    headers.set("Authorization", `Basic ${addVariable("credentials", hint)}`);
  }
  const { CLIENT_ID: clientId, CLIENT_SECRET: clientSecret, scopes } = remote.auth ?? {};
  const oauth2 = omitEmptyValues({
    issuer: clientId &&
      addVariable("issuer", "the URL of the authorization server of auth.CLIENT_ID", `https://${TRIAL_HOST}`),
    client_id: clientId && convertValue(clientId, "client_id", "auth.CLIENT_ID"),
    client_secret: clientSecret && convertValue(clientSecret, "client_secret", "auth.CLIENT_SECRET"),
    scopes: scopes?.map((scope, index) =>
      isWordSequence(scope) && !scope.includes("$") ? scope : addVariable("scope", `auth.scopes[${index}]`)
    ),
  });
  return omitEmptyValues({ url, connection, headers: Object.fromEntries(headers), oauth2 });
}
