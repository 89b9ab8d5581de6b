// @ts-check
/** @import { BrowserPlugin, CallBackend, PageSurface } from "bulkhead" */

const ENGLISH = {
  group: "Notes",
  input: "New note",
  placeholder: "Write something to remember…",
  add: "Add",
  edit: "Edit",
  save: "Save",
  cancel: "Cancel",
  delete: "Delete",
  confirmDelete: "Delete for good",
  older: "Show older notes",
  changed: "This note was changed elsewhere. Copy your text, and reload the page.",
  used: (count = 0, maxCount = 0) => `${count} of ${maxCount} notes`,
  empty: "No notes yet. Write one above, or keep an answer from a conversation’s Notes menu.",
  full: "You have reached the limit on notes, so delete one to add another.",
  tooLong: "This note does not fit: your notes may take 64 KiB in all.",
  failed: "Your notes could not be reached. Try again.",
  saveAnswer: "Save last answer as a note",
  noAnswer: "This conversation has no answer yet.",
  saved: "Saved to your notes.",
  savedIncomplete: "Saved to your notes, but this answer is incomplete.",
  savedStart: "The answer is long, so its beginning was saved to your notes.",
};

/** @type {typeof ENGLISH} */
const CHINESE = {
  group: "笔记",
  input: "新笔记",
  placeholder: "写下想记住的内容…",
  add: "添加",
  edit: "编辑",
  save: "保存",
  cancel: "取消",
  delete: "删除",
  confirmDelete: "永久删除",
  older: "显示更早的笔记",
  changed: "这条笔记已在别处修改。请复制你的文字，然后重新加载页面。",
  used: (count = 0, maxCount = 0) => `已有 ${count} 条，最多 ${maxCount} 条`,
  empty: "还没有笔记。可以在上方写一条，或从对话的“笔记”菜单保存回答。",
  full: "笔记数量已达到上限，请先删除一条。",
  tooLong: "空间不足：所有笔记合计不能超过 64 KiB。",
  failed: "暂时无法访问笔记，请重试。",
  saveAnswer: "将最后一条回答保存为笔记",
  noAnswer: "这个对话还没有回答。",
  saved: "已保存到笔记。",
  savedIncomplete: "已保存到笔记，但这条回答不完整。",
  savedStart: "回答较长，已将开头部分保存到笔记。",
};

const MAX_ANSWER_LENGTH = 2000;
const PAGE_SIZE = 20;
const CONFIRM_DELAY_MS = 500;

// The host styles plain elements and sets the colour variables, so only the layout is left to do.
const STYLES = `
  form, ul { display: grid; gap: 12px; margin: 0 0 24px; padding: 0; }
  form { grid-template-columns: 1fr auto; align-items: center; }
  textarea { grid-column: 1 / -1; }
  li { list-style: none; white-space: pre-wrap; }
  li textarea { width: 100%; margin-bottom: 8px; }
  footer { display: flex; gap: 6px; }
`;

/** @param {string} locale */
const getTranslations = (locale) => locale.startsWith("zh") ? CHINESE : ENGLISH;

/**
 * Runs an action that changes the notes, or resolves to the reason why it was refused.
 * @param {CallBackend} callBackend
 * @param {"add" | "edit" | "delete"} action
 * @param {Record<string, string | number>} payload
 * @returns {Promise<"full" | "tooLong" | "changed" | undefined>}
 */
const changeNotes = (callBackend, action, payload) =>
  callBackend(action, payload).then(() => undefined, (error) => {
    if (error.status === 413 || error.message.includes("KiB")) return "tooLong";
    if (error.status === 422) return action === "add" ? "full" : "changed";
    throw error;
  });

/**
 * Children that are strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
function createElement(tag, properties, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, properties).append(...children);
  return node;
}

const createButton = (
  /** @type {string} */ label,
  /** @type {() => unknown} */ onclick,
  className = "quiet",
) => createElement("button", { type: "button", className, onclick }, label);

/**
 * One note, which can turn into a form that edits or deletes it.
 * @param {string} note
 * @param {typeof ENGLISH} labels
 * @param {(action: "edit" | "delete", payload?: { text: string }) => unknown} onChange
 */
function createNoteCard(note, labels, onChange) {
  const card = createElement("li", { className: "card" });
  const text = createElement("p", { dir: "auto" }, note);
  const showContent = (
    /** @type {HTMLElement} */ content,
    /** @type {(HTMLElement | string)[]} */ ...controls
  ) => card.replaceChildren(content, createElement("footer", {}, ...controls));
  const createCancelButton = (/** @type {HTMLElement} */ opener) =>
    createButton(labels.cancel, () => {
      showContent(text, editButton, deleteButton);
      opener.focus();
    }, "");

  const editButton = createButton(labels.edit, () => {
    const field = createElement("textarea", { ariaLabel: labels.edit, value: note, rows: 4, dir: "auto" });
    const saveEdit = () =>
      field.value.trim() === "" ? field.focus() : onChange("edit", { text: field.value });
    showContent(field, createButton(labels.save, saveEdit, "primary"), createCancelButton(editButton));
    field.focus();
  });
  const deleteButton = createButton(labels.delete, () => {
    const confirmButton = createButton(labels.confirmDelete, () => onChange("delete"), "danger");
    // The second tap of a double tap must not confirm.
    confirmButton.disabled = true;
    setTimeout(() => confirmButton.disabled = false, CONFIRM_DELAY_MS);
    const cancelButton = createCancelButton(deleteButton);
    showContent(text, confirmButton, cancelButton);
    cancelButton.focus();
  });
  showContent(text, editButton, deleteButton);
  return card;
}

/** @type {PageSurface["mount"]} */
function mount(root, { locale, settings, callBackend, draft, saveDraft }) {
  const labels = getTranslations(locale);
  const maxCount = Number(settings.max_notes);
  const textarea = createElement("textarea", {
    ariaLabel: labels.input,
    placeholder: labels.placeholder,
    rows: 3,
    dir: "auto",
    // The draft starts with the id that makes adding it idempotent, so a retry after a reload is safe too.
    value: draft.slice(draft.indexOf(" ") + 1),
  });
  let requestId = draft.split(" ")[0] ?? "";
  const usage = createElement("small", { role: "status" });
  const addButton = createElement("button", { className: "primary" }, labels.add);
  const form = createElement("form", {}, textarea, usage, addButton);
  const errorAlert = createElement("p", { role: "alert", className: "error" });
  const list = createElement("div", {});
  let shownCount = PAGE_SIZE;
  let isBusy = false;

  function updateDraft() {
    requestId = String(Math.random());
    saveDraft(textarea.value && `${requestId} ${textarea.value}`);
  }

  const focusCard = (/** @type {number} */ position) =>
    (list.querySelectorAll("li")[position]?.querySelector("button") ?? textarea).focus();

  function showNotes(/** @type {string[]} */ notes) {
    const cards = notes.toReversed().slice(0, shownCount).map((previous, position) =>
      createNoteCard(
        previous,
        labels,
        (action, payload) =>
          submitChange(action, { index: notes.length - 1 - position, previous, ...payload }, () =>
            focusCard(position)),
      )
    );
    const olderButton = createButton(labels.older, () => {
      shownCount += PAGE_SIZE;
      showNotes(notes);
      focusCard(cards.length);
    }, "");
    list.replaceChildren(
      cards.length
        ? createElement("ul", {}, ...cards)
        : createElement("p", { className: "empty" }, labels.empty),
      notes.length > cards.length ? olderButton : "",
    );
  }

  async function refreshNotes() {
    try {
      /** @type {{ notes: string[] }} */
      const { notes } = await callBackend("list");
      usage.textContent = labels.used(notes.length, maxCount);
      addButton.disabled = notes.length >= maxCount;
      errorAlert.textContent = addButton.disabled ? labels.full : "";
      // An open editor has text that is not saved yet.
      if (!list.querySelector("textarea") || isBusy) showNotes(notes);
    } catch {
      errorAlert.textContent = labels.failed;
    }
  }

  /**
   * @param {"add" | "edit" | "delete"} action
   * @param {Record<string, string | number>} payload
   * @param {() => void} onSuccess
   */
  async function submitChange(action, payload, onSuccess) {
    if (isBusy) return;
    textarea.readOnly = isBusy = true;
    const refusal = await changeNotes(callBackend, action, payload).catch(
      () => /** @type {const} */ ("failed"),
    );
    // After a refused edit the editor stays, with its text.
    if (!refusal || action !== "edit") await refreshNotes();
    textarea.readOnly = isBusy = false;
    if (!refusal) return onSuccess();
    errorAlert.textContent = labels[refusal];
    errorAlert.scrollIntoView({ block: "nearest" });
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    if (textarea.value.trim() === "") return textarea.focus();
    submitChange("add", { text: textarea.value, request_id: requestId }, () => {
      textarea.value = "";
      updateDraft();
      textarea.focus();
    });
  };
  textarea.oninput = updateDraft;
  textarea.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };

  root.append(createElement("style", {}, STYLES), form, errorAlert, list);
  refreshNotes();
  return { refresh: refreshNotes, dispose: () => root.replaceChildren() };
}

/** @type {BrowserPlugin} */
export default {
  apiVersion: 1,
  module: "notes.v1",
  icon: "file-text",
  surfaces: [{
    id: "notes",
    slot: "page",
    title: "Notes",
    navigation: { label: "My notes", labelZh: "我的笔记", icon: "file-text" },
    mount,
  }],
  conversationActions(_t, locale) {
    const labels = getTranslations(locale);
    return {
      label: labels.group,
      icon: "file-text",
      actions: [{
        id: "save-answer",
        label: labels.saveAnswer,
        icon: "file-text",
        available: (settings) => settings.enabled === true,
        async execute(context, { latestVisibleAnswer, callBackend, showMessage }) {
          const answer = await latestVisibleAnswer(context);
          if (!answer) return showMessage(labels.noAnswer);
          const text = [...answer.text].slice(0, MAX_ANSWER_LENGTH).join("");
          const refusal = await changeNotes(callBackend, "add", { text });
          const outcome = text !== answer.text
            ? "savedStart"
            : answer.incomplete
            ? "savedIncomplete"
            : "saved";
          showMessage(labels[refusal ?? outcome]);
        },
      }],
    };
  },
};
