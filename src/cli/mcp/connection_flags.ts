/** The `--connection` and `--origin` flags of `mcp add`. */
import type { JsonObject } from "../../lib/json/parse.ts";
import { parseWithoutSecrets } from "../packages/requested_connections.ts";

interface ConnectionSettings {
  /** What to add to a local server's `env`. */
  placeholders: JsonObject;
  /** A remote server's `connection`. */
  connection?: string;
  /** What to add under `connections:`, by name. */
  definitions: Record<string, JsonObject>;
}

function parseAssignment(text: string): [string, { connection: string }] {
  const [, variable, connection] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!variable) throw new Error("For a local server, --connection must have the form VARIABLE=CONNECTION.");
  return [variable, { connection: connection! }];
}

/** `mcp remove` keeps connections, so the command that added a server may name its origins again. */
function assertSameOrigins(name: string, definition: unknown, origins: string[]): void {
  const existing = parseWithoutSecrets(name, definition).origins;
  const requested = parseWithoutSecrets(name, { origins }).origins;
  if (new Set(existing).symmetricDifference(new Set(requested)).size === 0) return;
  throw new Error(
    `The connection "${name}" is in the config with other origins: ${existing.join(", ")}. ` +
      "Omit --origin to use those, or choose another name.",
  );
}

/** `configured` is the config's `connections:`, and `url` that of a remote server. */
export function resolveConnectionFlags(
  { connection: values = [], origin }: { connection?: string[]; origin?: string[] },
  configured: Record<string, unknown>,
  url?: string,
): ConnectionSettings {
  if (url && (values.length > 1 || values[0]?.includes("="))) {
    throw new Error("For a remote server, --connection must be given once, with only the connection's name.");
  }
  const assignments = url ? [] : values.map(parseAssignment);
  const names = url ? values : [...new Set(assignments.map(([, { connection }]) => connection))];
  if (origin && names.length !== 1) {
    throw new Error(
      "--origin needs exactly one --connection. Define any others under connections: in the config.",
    );
  }
  const definitions: ConnectionSettings["definitions"] = {};
  for (const name of names) {
    if (Object.hasOwn(configured, name)) {
      if (origin) assertSameOrigins(name, configured[name], origin);
      continue;
    }
    const origins = origin ?? (url && [URL.parse(url)?.origin ?? ""]);
    if (!origins) throw new Error(`The connection "${name}" is not in the config. --origin URL defines it.`);
    definitions[name] = { origins };
  }
  return { placeholders: Object.fromEntries(assignments), connection: url && values[0], definitions };
}
