import type { mcpServersEn } from "./mcp_servers_en.ts";

export const mcpServersZh: typeof mcpServersEn = {
  mcpServers: {
    title: "MCP 服务器",
    text: "智能体和 MCP 客户端可以调用这些服务器的工具。",
    tools: (count) => `${count} 个工具`,
    execute: (paths) => `可运行 ${paths} 中的程序`,
    sharedFiles: "它写入的文件由所有用户共享",
    denials: "被拒绝的访问",
    denialsText: "以下内容由服务器报告。请只授予它应有的权限。",
    notGrantable: "没有可授予此权限的设置。",
  },
};
