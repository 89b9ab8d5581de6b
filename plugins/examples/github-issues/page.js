// @ts-check
// This runs in the browser, as one file with no imports.

const TEXT = {
  "en-US": {
    heading: "Assigned to you",
    refresh: "Refresh",
    syncedAt: "Synced",
    noIssues: "No open issue is assigned to you.",
    webhook: "Update at once, with a webhook",
    webhookText:
      "Issues are synced every hour. In a repository's settings, add a webhook for issues and pull " +
      "requests, with your URL from the Connections page and this secret:",
  },
  "zh-CN": {
    heading: "分配给你的议题",
    refresh: "刷新",
    syncedAt: "同步于",
    noIssues: "没有分配给你的未关闭议题。",
    webhook: "通过 Webhook 即时更新",
    webhookText:
      "议题每小时同步一次。请在仓库设置中为议题和拉取请求添加 Webhook，使用“连接”页面中的地址和此密钥：",
  },
};

const STYLES = `
  header { align-items: center; display: flex; gap: 0.75rem; justify-content: space-between; }
  h2 { margin: 0; }
  ul { display: grid; gap: 0.5rem; list-style: none; overflow-wrap: anywhere; }
  .error:empty { display: none; }
`;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {import("bulkhead").PageSurface["mount"]} */
function mount(root, { callBackend, openLink, locale }) {
  const text = TEXT[locale === "zh-CN" ? locale : "en-US"];
  const button = createElement(
    "button",
    { onclick: () => renderIssues(true).catch(showError) },
    text.refresh,
  );
  const header = createElement("header", {}, createElement("h2", {}, text.heading), button);
  const status = createElement("p", { role: "status", className: "error" });
  const content = createElement("div", {});
  root.append(createElement("style", {}, STYLES), header, status, content);

  /** @param {Error & { status?: number }} error */
  function showError(error) {
    // After a 428, the workspace itself offers to connect.
    status.textContent = error.status === 428 ? "" : error.message;
  }

  /** @param {{ number: number, title: string, html_url: string }} issue */
  function renderIssue({ number, title, html_url: href }) {
    const link = createElement("a", { href }, `#${number}`);
    link.onclick = (event) => {
      event.preventDefault();
      openLink(href).catch(showError);
    };
    return createElement("li", {}, link, ` ${title}`);
  }

  async function renderIssues(refresh = false) {
    /** @type {{ issues: Parameters<typeof renderIssue>[0][], syncedAt: number, secret: string }} */
    const { issues, syncedAt, secret } = await callBackend("list", { refresh });
    const instructions = createElement("p", {}, `${text.webhookText} `, createElement("code", {}, secret));
    status.textContent = "";
    content.replaceChildren(
      createElement("p", {}, `${text.syncedAt} ${new Date(syncedAt).toLocaleString(locale)}`),
      issues.length > 0
        ? createElement("ul", { className: "card" }, ...issues.map(renderIssue))
        : createElement("p", { className: "empty" }, text.noIssues),
      createElement("details", {}, createElement("summary", {}, text.webhook), instructions),
    );
  }

  renderIssues().catch(showError);
  return { dispose: () => root.replaceChildren() };
}

/** @type {import("bulkhead").BrowserPlugin} */
export default {
  apiVersion: 1,
  module: "github-issues.v1",
  surfaces: [{
    id: "issues",
    slot: "page",
    title: "GitHub issues",
    navigation: { label: "GitHub issues", labelZh: "GitHub 议题", icon: "bell" },
    mount,
  }],
};
