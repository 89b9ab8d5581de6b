import type { CallFailure } from "../../protocol/call.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import { PADDING_MARKER, UNPADDED_DIRECTORY } from "../../protocol/npm_path_padding.ts";
import { createRedactor } from "../../lib/text/redaction.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import { MAX_ERROR_LENGTH } from "../../protocol/ipc/messages.ts";

/** What a plugin threw, for the operator. */
export interface PluginError {
  error: string;
  stack?: string;
}

/** Returns advice on granting the permission that Deno's `message` reports as denied. */
function formatGrantHint(message: string, { name, configLocation, scope }: PluginSpec): string {
  const [, kind, subject] =
    /Requires (net|read|write|env|run|ffi|sys|import) access(?: to "([^"]+)")?/.exec(message) ?? [];
  if (!kind) return "";
  if (!["net", "read", "write", "env"].includes(kind)) return ` Bulkhead never grants ${kind} access.`;
  if (subject === undefined) {
    return ` Bulkhead grants ${kind} access only to values listed in permissions.${kind}.`;
  }
  if (subject.includes(PADDING_MARKER) || subject.includes(`/${UNPADDED_DIRECTORY}`)) {
    return " That path is in the npm cache, where a plugin can only read its own packages." +
      (kind === "write" ? " Write to host.dataDir instead, with permissions: { data: true }." : "");
  }
  const location = scope === "record"
    ? `the entry of "${name}" (${configLocation})`
    : "a plugins: entry that names this file";
  return ` To grant it, add this to ${location}: permissions: { ${kind}: [${JSON.stringify(subject)}] }`;
}

/** Reads text that a plugin chose, up to a bounded length, with its secrets redacted. */
export function readText(body: Uint8Array, spec: PluginSpec, maxLength = MAX_ERROR_LENGTH): string {
  return truncateCodePoints(
    createRedactor(spec.secrets)(new TextDecoder().decode(body.subarray(0, 4 * maxLength))),
    maxLength,
  );
}

/** Reads the message and stack in a frame from a sandbox. */
export function readPluginError(body: Uint8Array, spec: PluginSpec): PluginError {
  const [message = "", stack] = readText(body, spec, 2 * MAX_ERROR_LENGTH).split("\0", 2);
  // Deno's own advice names a flag, which is not how anything is granted here.
  const error = message.replace(/, run again with the --allow-\w+ flag/, ".") +
    formatGrantHint(message, spec);
  return { error, stack: stack || undefined };
}

/** A sandbox did not load. */
export class LoadError extends Error {
  /** `failure` is what the calls that waited for it get, if that is not `failed`. */
  constructor(readonly details: PluginError, readonly failure?: CallFailure) {
    super(details.error);
  }
}
