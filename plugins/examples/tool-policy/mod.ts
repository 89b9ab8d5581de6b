/**
 * Refuses tool calls by rule, whether they come from the agent, HTTP or MCP.
 * `config: { deny: [delete], read_only: [/handbook/] }` forbids one tool, and changes inside one directory.
 */
import type { Host, ToolCall } from "bulkhead";

const WRITE_TOOLS = ["write_file", "edit_file", "delete"];

/** An invalid policy must fail the load: Bulkhead then runs no tool until it is fixed. */
export const configSchema = {
  type: "object",
  properties: {
    deny: { type: "array", items: { type: "string", pattern: "^[\\w-]+$" } },
    // Directories, with a slash at each end.
    read_only: { type: "array", items: { type: "string", pattern: "^/([^/]+/)*$" } },
  },
  additionalProperties: false,
};

export function install(host: Host, config: { deny?: string[]; read_only?: string[] }) {
  const { deny: denied = [], read_only: readOnly = [] } = config;

  function findViolation({ name, args }: ToolCall): string | undefined {
    if (denied.includes(name)) return `Policy forbids the tool ${name}.`;
    // Bulkhead has already turned spellings such as "handbook//a.md" into "/handbook/a.md".
    const directory = readOnly.find((directory) => String(args.file_path).startsWith(directory));
    if (directory && WRITE_TOOLS.includes(name)) return `Policy forbids changes in ${directory}.`;
  }

  host.registerMiddleware({
    name: "tool-policy",
    wrapToolCall(call, next) {
      const content = findViolation(call);
      return content === undefined ? next(call) : { content, isError: true };
    },
  });
}
