// @ts-check

export const ENGLISH = {
  intro: "Each button makes this plugin do something that it should not. Keep a chat open in another tab: " +
    "it will not notice.",
  faults: "Break the plugin",
  probes: "Reach outside the sandbox",
  waiting: "Waiting for the host…",
  answered: "The host answered {status} after {seconds} s: “{detail}”",
  restarted: "A fresh process answered the next call.",
  survived: "The same process answered the next call.",
  denied: "Denied. This plugin has no such grant.",
  allowed: "Allowed: the operator granted this in config.yaml.",
  isolated: "Denied. This page is in a frame with no origin.",
  trusted: "Allowed: the operator set ui: trusted for this plugin.",
  unreachable: "The plugin did not answer: “{detail}”",
  experiments: {
    throw: ["Throw an error", "The error’s text goes to the log, never to the caller."],
    crash: ["Crash", "Kills its own process in the middle of a call."],
    hog: ["Hog memory", "Allocates until it passes its memory limit."],
    hang: ["Hang", "Waits for ever. The deadline is 30 seconds by default."],
    spin: ["Spin", "Loops at full speed, and ignores the same deadline."],
    read: ["Read files", "Looks at the directory above its own."],
    write: ["Write a file", "Makes a temporary file."],
    env: ["Read the environment", "Looks for a variable of the server’s."],
    run: ["Start a program", "Runs a subprocess."],
    net: ["Use the network", "Opens a loopback port and connects to it."],
    page: ["Read this page", "Looks at the workspace around it, from the browser."],
  },
};

/** @type {typeof ENGLISH} */
export const CHINESE = {
  intro: "每个按钮都会让这个插件做一件不该做的事。可以在另一个标签页里继续对话，它不会受到影响。",
  faults: "让插件出故障",
  probes: "尝试越过沙箱",
  waiting: "正在等待宿主…",
  answered: "宿主在 {seconds} 秒后返回 {status}：“{detail}”",
  restarted: "下一次调用已由新进程应答。",
  survived: "下一次调用仍由原进程应答。",
  denied: "已拒绝。此插件没有这项授权。",
  allowed: "已允许：管理员在 config.yaml 中授予了此权限。",
  isolated: "已拒绝。此页面位于没有来源的沙箱框架中。",
  trusted: "已允许：管理员为此插件设置了 ui: trusted。",
  unreachable: "插件没有应答：“{detail}”",
  experiments: {
    throw: ["抛出错误", "错误内容只写入日志，不会发给调用方。"],
    crash: ["崩溃", "在调用途中结束自己的进程。"],
    hog: ["耗尽内存", "不断分配内存，直到超过上限。"],
    hang: ["挂起", "永远等待。默认时限为 30 秒。"],
    spin: ["死循环", "全速空转，不理会同样的时限。"],
    read: ["读取文件", "查看自己的上一级文件夹。"],
    write: ["写入文件", "创建一个临时文件。"],
    env: ["读取环境变量", "查找服务器的一个变量。"],
    run: ["启动程序", "运行一个子进程。"],
    net: ["访问网络", "打开一个回环端口并连接它。"],
    page: ["读取页面", "在浏览器中查看外层的工作区。"],
  },
};
