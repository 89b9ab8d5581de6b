/** Recognizes the values that are safe to copy and print. Every other value is treated as a secret. */
import { statPath } from "../../../lib/fs/paths.ts";

const SENSITIVE_NAME =
  /key|token|secret|pass|pwd|auth|cred|cookie|session|signature|private|bearer|jwt|licen[cs]e|hook|dsn|(^|_)(pat|pin|pw|sig|salt|code|seed)(_|$)/;
const PATH_NAME = /(^|_)(file|path|dir|directory|credentials)$/;
/** Names whose values are words or numbers that select a behaviour. */
const SETTING_NAME = new RegExp(
  "(^|_)(m|module|transport|mode|level|env|environment|region|host|hostname|port|lang|language|locale|tz|timezone|" +
    "format|encoding|model|browser|tools|toolsets|features|caps|scopes?|user|username|email|database|schema|" +
    "profile|project|org|organization|workspace|version|timeout|ms|seconds|limit|size|count|retries|accept|agent)$",
);
const KEYWORD = /^(|true|false|yes|no|on|off|0|1|stdio|mcp|mcp-server|start|serve|server|run)$/i;
const PATH_START = /^(~|\.\.?|[A-Za-z]:)?[/\\]|^(~|\.\.?)$|^[\w./-]+\.([cm]?[jt]s|py|jar|json|ya?ml|toml)$/;
/** Some services take a password as a segment of the path, so only these segments are copied. */
const ENDPOINT_SEGMENT =
  /^(|x|v?\d{1,2}|api|mcp|sse|https?|stream(able(-http)?)?|messages?|rpc|rest|graphql|server|readonly|public)$/i;
const MAX_PLAIN_LENGTH = 1024;

const normalizeName = (name: string) =>
  name.replace(/([a-z])([A-Z])/g, "$1_$2").replace(/\W+/g, "_").toLowerCase();

/** Whether the name of a variable, flag, header or query parameter suggests a credential. */
export const isSensitiveName = (name: string): boolean => SENSITIVE_NAME.test(normalizeName(name));

/** A pronounceable word, in one case or in camel case, with at most a short number at its end. */
function isWord(text: string): boolean {
  if (text.length <= 3 || /^\d{1,5}$/.test(text)) return true;
  const letters = text.replace(/\d{1,2}$/, "");
  const pattern = /^(\p{Lu}{1,20}|[\p{Ll}\p{Lo}\p{M}]{1,20}|\p{Lu}?\p{Ll}{2,15}(\p{Lu}\p{Ll}{2,15}){0,3})$/u;
  return pattern.test(letters) && !/[b-df-hj-np-tv-xz]{6}/i.test(letters);
}

/** Whether `text` consists of words and separators, unlike a generated key. */
export function isWordSequence(text: string): boolean {
  return text.length <= MAX_PLAIN_LENGTH && /^[\p{L}\p{M}\d\-_./\\ :,@~${}()]*$/u.test(text) &&
    text.split(/[^\p{L}\p{M}\d]+/u).every(isWord);
}

/** Whether the host of `url` has no label long enough to be a key. */
export const hasPlainHost = ({ hostname }: URL): boolean =>
  hostname.split(/[.-]/).every((label) => label.length < 16 || isWord(label));

/** The path of a database's URL is the database's name. */
function hasPlainPath({ protocol, pathname }: URL): boolean {
  return /^(file|sqlite|postgres(ql)?|mysql|mongodb(\+srv)?):$/.test(protocol)
    ? isWordSequence(pathname)
    : pathname.split("/").every((segment) => ENDPOINT_SEGMENT.test(segment));
}

/** A password may start with a slash too, so an absolute path must start with a directory of this host. */
function isPlainPath(value: string): boolean {
  const root = /^[/\\]+[^/]*/.exec(value)?.[0];
  if (!PATH_START.test(value) || root && !statPath(root)) return false;
  return isWordSequence(value) && !/.{2}:/.test(value) || root !== undefined && statPath(value) !== undefined;
}

function isPlainUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && !/[@#;\s]/.test(text) && hasPlainHost(url) && hasPlainPath(url) &&
    [...url.searchParams].every(([name, value]) =>
      value !== "" && isWordSequence(name) && isPlainValue(value, name)
    );
}

/** `name` is the variable, flag, header or query parameter that has the value, if any. */
export function isPlainValue(value: string, name = ""): boolean {
  if (value.length > MAX_PLAIN_LENGTH || /\p{Cc}/u.test(value)) return false;
  const isPath = isPlainPath(value);
  if (isSensitiveName(name)) {
    return /^(|true|false)$/i.test(value) || isPath && PATH_NAME.test(normalizeName(name));
  }
  if (value.includes("://")) return isPlainUrl(value);
  return isPath || KEYWORD.test(value) ||
    SETTING_NAME.test(normalizeName(name)) && isWordSequence(value) &&
      (!value.includes(":") || /host$/i.test(name) && /^[^:]+:\d+$/.test(value));
}
