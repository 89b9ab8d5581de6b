/** Replaces a connection's placeholder with its credential, in the one header or query parameter that it names. */
import { Buffer } from "node:buffer";
import type { OutgoingHttpHeaders } from "node:http";
import { type CredentialLocation, getPlaceholder } from "../../protocol/connections.ts";
import type { Replacement } from "./echo_forms.ts";

export interface RequestHead {
  path: string;
  headers: OutgoingHttpHeaders;
}

/** Writes `credential` into the request. Returns an encoded form that was sent, with the text that it replaced. */
export type Inject = (credential: string) => Replacement | void;

/** Only the first occurrence. A function, because `$` is special in a replacement string. */
const replacePlaceholder = (text: string, placeholder: string, value: string) =>
  text.replace(placeholder, () => value);

function findInHeader({ headers }: RequestHead, name: string, placeholder: string): Inject | undefined {
  const value = headers[name];
  if (typeof value !== "string") return;
  if (value.includes(placeholder)) {
    return (credential) => void (headers[name] = replacePlaceholder(value, placeholder, credential));
  }
  const [, scheme, encoded = ""] = /^(basic +)([\w+/=-]+)$/i.exec(value) ?? [];
  const userInfo = Buffer.from(encoded, "base64").toString("latin1");
  if (!userInfo.includes(placeholder)) return;
  return (credential) => {
    const sent = btoa(replacePlaceholder(userInfo, placeholder, credential));
    headers[name] = scheme + sent;
    return [sent, encoded];
  };
}

function findInQuery(head: RequestHead, name: string, placeholder: string): Inject | undefined {
  const queryStart = head.path.indexOf("?") + 1;
  if (queryStart === 0) return;
  const parameters = head.path.slice(queryStart).split("&");
  // The whole value, because some servers also split a query at ";".
  const index = parameters.findIndex((parameter) => new URLSearchParams(parameter).get(name) === placeholder);
  if (index < 0) return;
  return (credential) => {
    parameters[index] = `${parameters[index]!.split("=")[0]}=${encodeURIComponent(credential)}`;
    head.path = head.path.slice(0, queryStart) + parameters.join("&");
  };
}

/** Returns the function that injects the credential, or `undefined` if the placeholder is not at `location`. */
export function findPlaceholder(
  head: RequestHead,
  { name, location }: { name: string; location: CredentialLocation },
): Inject | undefined {
  return (location.kind === "header" ? findInHeader : findInQuery)(head, location.name, getPlaceholder(name));
}
