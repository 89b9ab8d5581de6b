// @ts-check

const ENGLISH = {
  group: "Bookmarks",
  saveAnswer: "Save last answer",
  noAnswer: "This conversation has no answer yet.",
  saved: "Saved to your bookmarks.",
  savedIncomplete: "Saved to your bookmarks, but this answer is incomplete.",
  savedStart: "The answer is long, so its first 12,000 characters were saved.",
  full: "This answer was not saved. If you have 200 bookmarks, delete one first.",
  search: "Search bookmarks",
  count: (/** @type {number} */ total) => `${total} ${total === 1 ? "bookmark" : "bookmarks"}`,
  older: "Show older bookmarks",
  emptyTitle: "No bookmarks yet",
  emptyHint: "In a conversation, choose Bookmarks, then Save last answer.",
  noMatchTitle: "Nothing matches",
  noMatchHint: "Try fewer words, or another spelling.",
  open: "Open conversation",
  more: "Show full text",
  less: "Show less",
  rename: "Rename",
  label: "Label",
  save: "Save",
  cancel: "Cancel",
  delete: "Delete",
  confirmDelete: "Delete this bookmark for good?",
  gone: "This bookmark no longer exists.",
  noConversation: "The conversation could not be opened. It may have been deleted.",
  failed: "Your bookmarks could not be reached. Try again.",
};

/** @type {typeof ENGLISH} */
const CHINESE = {
  group: "书签",
  saveAnswer: "保存最后一条回答",
  noAnswer: "这个对话还没有回答。",
  saved: "已保存到书签。",
  savedIncomplete: "已保存到书签，但这条回答不完整。",
  savedStart: "回答较长，已保存前 12,000 个字符。",
  full: "未能保存这条回答。如果已有 200 个书签，请先删除一个。",
  search: "搜索书签",
  count: (total) => `${total} 个书签`,
  older: "显示更早的书签",
  emptyTitle: "还没有书签",
  emptyHint: "在对话中选择“书签”，再选择“保存最后一条回答”。",
  noMatchTitle: "没有匹配的书签",
  noMatchHint: "试试更短的关键词，或换一种写法。",
  open: "打开对话",
  more: "显示全文",
  less: "收起",
  rename: "重命名",
  label: "名称",
  save: "保存",
  cancel: "取消",
  delete: "删除",
  confirmDelete: "要永久删除这个书签吗？",
  gone: "这个书签已不存在。",
  noConversation: "无法打开对话，它可能已被删除。",
  failed: "暂时无法访问书签，请重试。",
};

export const getTranslations = (/** @type {string} */ locale) => locale.startsWith("zh") ? CHINESE : ENGLISH;

/** Whether the backend rejected the input, which has a different message from other errors. */
export const isInvalidInput = (/** @type {unknown} */ error) =>
  /** @type {{ status?: number }} */ (error).status === 422;
