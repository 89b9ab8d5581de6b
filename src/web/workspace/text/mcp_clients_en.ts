/** The consent screen, and the account page's section on MCP clients. */
export const mcpClientsEn = {
  mcpClients: "MCP clients",
  mcpClientsText: "Give another assistant the same tools. It asks you to sign in here, so it needs no token.",
  mcpClient: "Client",
  mcpServerUrl: "Server URL",
  mcpTerminal: "Terminal",
  mcpClaudeSteps: "In Claude, open Customize → Connectors, add a custom connector and enter this URL.",
  mcpClaudeCodeSteps: "Run this command. Without a token, then enter /mcp in Claude Code to sign in.",
  mcpChatGptSteps:
    "In ChatGPT, turn on developer mode and add a custom MCP server with this URL. Choose OAuth as its authentication.",
  mcpFileSteps: "Add this to the file, and sign in if the editor asks.",
  mcpNeedsPublicUrl: "This client connects from its vendor's servers, so it needs a public HTTPS address.",
  authorizedClients: "Authorized clients",
  grantAgent: (agent: string) => `Agent ${agent}`,
  grantRefreshedOn: (date: string) => `Last active ${date}`,
  revokeGrant: "Revoke access",
  revokeGrantText: (name: string) =>
    `“${name}” will be unable to use your tools until you authorize it again.`,

  consentTitle: "Authorize an MCP client",
  consentText: (username: string) => `You are signed in as ${username}.`,
  consentClient: "Client",
  consentPublisher: "Published by",
  consentUnverified: "Not verified: the client chose this name itself",
  consentRedirect: "Access goes to",
  consentAccess: "It can",
  consentAllTools: "Use your tools as you, with your data and connections",
  consentAgentTools: (agent: string) =>
    `Use the tools of the agent “${agent}” as you, with your data and connections`,
  consentWarning: "Allow this only if you have just started it yourself and you trust that address.",
  consentLocalWarning:
    "That address is a program on this device. Allow this only if you have just started it yourself.",
  consentAllow: "Allow",
  consentDeny: "Deny",
  consentReturn: (host: string) => `Return to ${host}`,
  consentDone: "You are being returned to the client. You can then close this page.",
};
