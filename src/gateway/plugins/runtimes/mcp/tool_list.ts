/** Reads a server's tools, and gives them the names under which callers see them. */
import { createHash } from "node:crypto";
import { getErrorMessage } from "../../../../lib/errors.ts";
import { isObject, type JsonObject } from "../../../../lib/json/parse.ts";
import { quoteValue } from "../../../../lib/text/escape.ts";
import { truncateCodePoints } from "../../../../lib/text/length.ts";
import { MIB } from "../../../../lib/units.ts";
import { MCP_TOOL_GROUP } from "../../../../protocol/deployment.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import { parseObjectSchema, parseServerSchema } from "../../../../protocol/registration/schema.ts";
import type { ToolInfo } from "../../../../protocol/registration/types.ts";
import type { McpSession } from "./session.ts";

const MAX_TOOLS = 1000;
const MAX_PAGES = 1000;
const MAX_LIST_LENGTH = 4 * MIB;
const MAX_NAME_LENGTH = 64;
const MAX_LOCAL_NAME_LENGTH = 256;
const MAX_DESCRIPTION_LENGTH = 16_384;
const MAX_TITLE_LENGTH = 256;
const HASH_LENGTH = 8;
const HINTS = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

/** `SERVER__TOOL`. A name that model providers would refuse is adapted, and a hash keeps it unique. */
export function getServerToolName(serverName: string, toolName: string): string {
  const name = `${serverName}__${toolName}`;
  const validName = name.replace(/[^\w-]/g, "_");
  if (validName === name && name.length <= MAX_NAME_LENGTH) return name;
  const hash = createHash("sha256").update(name).digest("hex").slice(0, HASH_LENGTH);
  return `${validName.slice(0, MAX_NAME_LENGTH - HASH_LENGTH - 1)}_${hash}`;
}

/** Clients compile every output schema in a list, so one that they might refuse is omitted. */
function parseOutputSchema(schema: unknown): JsonObject | undefined {
  try {
    return schema === undefined ? undefined : parseObjectSchema(schema, "its output");
  } catch {
    return undefined;
  }
}

function parseServerTool(serverName: string, tool: unknown): ToolInfo {
  const { name, title, description, inputSchema, outputSchema, annotations } = isObject(tool) ? tool : {};
  if (typeof name !== "string" || name === "" || name.length > MAX_LOCAL_NAME_LENGTH) {
    throw new Error(`it needs a name of 1 to ${MAX_LOCAL_NAME_LENGTH} characters`);
  }
  const hints = isObject(annotations) ? annotations : {};
  const [displayName] = [title, hints.title].filter((text) => typeof text === "string");
  const [text = name] = [description, displayName].filter((text): text is string =>
    typeof text === "string" && /\S/.test(text)
  );
  return {
    name: getServerToolName(serverName, name),
    localName: name,
    title: displayName && truncateCodePoints(displayName, MAX_TITLE_LENGTH),
    description: truncateCodePoints(text, MAX_DESCRIPTION_LENGTH),
    inputSchema: parseServerSchema(inputSchema),
    outputSchema: parseOutputSchema(outputSchema),
    annotations: Object.fromEntries(
      HINTS.flatMap((hint) => typeof hints[hint] === "boolean" ? [[hint, hints[hint]]] : []),
    ),
    group: MCP_TOOL_GROUP,
    readOnly: hints.readOnlyHint === true,
    needsApproval: false,
  };
}

/** Skips an invalid tool, and passes the reason to `onSkip`. Rejects with an `RpcError` or a `ProtocolError`. */
export async function fetchTools(
  session: McpSession,
  serverName: string,
  onSkip: (reason: string) => void,
): Promise<ToolInfo[]> {
  const toolsByName = new Map<string, ToolInfo>();
  let [toolCount, listLength] = [0, 0];
  let cursor: string | undefined;
  for (let pageCount = 0; pageCount < MAX_PAGES; pageCount++) {
    const page = await session.requestResult("tools/list", { cursor });
    if (!Array.isArray(page.tools)) throw new ProtocolError('its tools/list result has no "tools" array');
    toolCount += page.tools.length;
    listLength += JSON.stringify(page).length;
    if (toolCount > MAX_TOOLS) throw new ProtocolError(`it lists more than ${MAX_TOOLS} tools`);
    if (listLength > MAX_LIST_LENGTH) {
      throw new ProtocolError(`its list of tools exceeds ${MAX_LIST_LENGTH / MIB} MiB`);
    }
    for (const item of page.tools) {
      try {
        const tool = parseServerTool(serverName, item);
        if (toolsByName.getOrInsert(tool.name, tool) !== tool) throw new Error("another has the same name");
      } catch (error) {
        onSkip(`tool ${quoteValue(item?.name)} is skipped: ${getErrorMessage(error)}`);
      }
    }
    if (typeof page.nextCursor !== "string" || page.nextCursor === "") return [...toolsByName.values()];
    cursor = page.nextCursor;
  }
  throw new ProtocolError(`its list of tools has more than ${MAX_PAGES} pages`);
}
