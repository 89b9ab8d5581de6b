/** The states of a plugin's page and actions. */
export const pluginsEn = {
  answerUnfinished: "The answer is not finished yet. Try again when it is.",
  surfaceDisabledText: "Your administrator has disabled this extension. The page returns when it is enabled.",
  surfaceMissingText: "This extension is not installed, is disabled, or is not available to you.",
  surfaceFailedText: "Its page could not be loaded.",
  surfaceReconnecting: "The server cannot be reached. This page continues when it can.",
  inexactNumber: (literal: string) =>
    `The number ${literal} would be rounded. Shorten it, or put it in quotes if the tool accepts a string.`,
  disabledEntries: {
    title: "Disabled in the config",
    text: "These are not loaded. To load one, set enabled: true in its entry and run bulkhead reload.",
    state: "Disabled",
    kinds: { plugin: "Plugin", mcp_server: "MCP server" },
  },
};
