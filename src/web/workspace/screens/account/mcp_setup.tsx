/** How to add `/mcp` to each common client, in that client's own format. */
import { useState } from "preact/hooks";
import { isLoopback } from "../../../../lib/loopback.ts";
import { useApp, useText } from "../../state/app.ts";
import type { Text } from "../../text/en.ts";
import { CodeBlock } from "../../ui/code_block.tsx";
import { Notice } from "../../ui/feedback.tsx";
import { Choice } from "../../ui/form.tsx";

interface Setup {
  steps: string;
  caption: string;
  snippet: string;
  /** Connects from its vendor's servers, and signs in with OAuth. */
  isHosted?: boolean;
}

const quoteForShell = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

function listSetups(t: Text, url: string, token: string | undefined): Record<string, Setup> {
  const headers = token && { Authorization: `Bearer ${token}` };
  const headerOption = token ? ` --header "Authorization: Bearer ${token}"` : "";
  const createFileSetup = (caption: string, content: object) => ({
    steps: t.mcpFileSteps,
    caption,
    snippet: JSON.stringify(content, null, 2),
  });
  return {
    ...!token && {
      Claude: { steps: t.mcpClaudeSteps, caption: t.mcpServerUrl, snippet: url, isHosted: true },
      ChatGPT: { steps: t.mcpChatGptSteps, caption: t.mcpServerUrl, snippet: url, isHosted: true },
    },
    "Claude Code": {
      steps: t.mcpClaudeCodeSteps,
      caption: t.mcpTerminal,
      snippet: `claude mcp add --transport http bulkhead ${quoteForShell(url)}${headerOption}`,
    },
    Cursor: createFileSetup("~/.cursor/mcp.json", { mcpServers: { bulkhead: { url, headers } } }),
    "VS Code": createFileSetup(".vscode/mcp.json", { servers: { bulkhead: { type: "http", url, headers } } }),
  };
}

/** With `token`, offers only the clients that can send one. */
export function McpSetup({ token }: { token?: string }) {
  const t = useText();
  const url = new URL(useApp().gateway.getUrl("/mcp"));
  const setups = listSetups(t, url.href, token);
  const names = Object.keys(setups);
  const [selected, setSelected] = useState(names[0]!);
  const { steps, caption, snippet, isHosted } = setups[selected]!;
  const isUnreachable = isHosted && (url.protocol !== "https:" || isLoopback(url.hostname));
  return (
    <>
      <Choice
        label={t.mcpClient}
        value={selected}
        options={Object.fromEntries(names.map((name) => [name, name]))}
        onChoose={setSelected}
      />
      <p>{steps}</p>
      <CodeBlock caption={caption} text={snippet} />
      {isUnreachable && <Notice tone="info">{t.mcpNeedsPublicUrl}</Notice>}
    </>
  );
}
