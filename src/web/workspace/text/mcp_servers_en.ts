export const mcpServersEn = {
  mcpServers: {
    title: "MCP servers",
    text: "Servers whose tools the agent and MCP clients can call.",
    tools: (count: number) => count === 1 ? "1 tool" : `${count} tools`,
    execute: (paths: string) => `Runs programs in ${paths}`,
    sharedFiles: "Its users share the files that it writes",
    denials: "Denied access",
    denialsText: "The server reported these. Grant only what it should have.",
    notGrantable: "No setting grants this.",
  },
};
