import type { pluginsEn } from "./plugins_en.ts";

export const pluginsZh: typeof pluginsEn = {
  answerUnfinished: "回答尚未完成，请在完成后重试。",
  surfaceDisabledText: "管理员已停用此扩展。重新启用后，页面会自动恢复。",
  surfaceMissingText: "此扩展未安装、已停用，或你无权使用。",
  surfaceFailedText: "无法加载它的页面。",
  surfaceReconnecting: "暂时无法连接服务器。连接恢复后，页面会自动继续。",
  inexactNumber: (literal) =>
    `数字 ${literal} 会被舍入。请减少位数；如果工具接受字符串，也可以给它加上引号。`,
  disabledEntries: {
    title: "已在配置中停用",
    text: "以下各项未加载。如需加载，请在其配置项中设置 enabled: true，然后运行 bulkhead reload。",
    state: "已停用",
    kinds: { plugin: "插件", mcp_server: "MCP 服务器" },
  },
};
