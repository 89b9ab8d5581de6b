// @ts-check
/** @import { SurfaceContext } from "bulkhead" */
/** @import { Match } from "../search.ts" */
import { createElement } from "./element.mjs";
import { getTranslations, isInvalidInput } from "./translations.mjs";

/** Longer than a double tap, whose second tap would land on the button that confirms. */
const CONFIRM_DELAY_MS = 500;

/**
 * One bookmark. Its footer shows either the buttons or the form that renames or deletes it.
 * @param {Match} bookmark
 * @param {SurfaceContext} context
 * @param {(card: HTMLElement) => void} onDelete
 */
export function createBookmarkCard(
  bookmark,
  { locale, callBackend, openConversation, renderMarkdown },
  onDelete,
) {
  const { id, created_at } = bookmark;
  const labels = getTranslations(locale);
  const date = new Date(created_at).toLocaleDateString(locale, { dateStyle: "medium" });
  const heading = createElement("h2", {}, bookmark.label);
  const text = createElement("div", { className: "text" });
  const errorAlert = createElement("p", { role: "alert", className: "error" });
  const footer = createElement("footer", {});

  /** Runs `operation`, and shows an error in the card if it throws. */
  async function runWithErrorAlert(/** @type {() => unknown} */ operation, failureText = labels.failed) {
    errorAlert.textContent = "";
    try {
      await operation();
    } catch (error) {
      errorAlert.textContent = isInvalidInput(error) ? labels.gone : failureText;
    }
  }

  const createButton = (
    /** @type {string} */ label,
    /** @type {() => unknown} */ onclick,
    className = "quiet",
  ) => createElement("button", { type: "button", className, onclick }, label);

  /**
   * @param {HTMLElement} opener Gets the focus back.
   * @param {HTMLElement} field
   * @param {HTMLElement} confirmButton
   * @param {() => Promise<void>} onSubmit
   */
  function showForm(opener, field, confirmButton, onSubmit) {
    const cancelButton = createButton(labels.cancel, closeForm, "");
    const form = createElement("form", {}, field, confirmButton, cancelButton);
    function closeForm() {
      footer.replaceChildren(...buttons);
      opener.focus();
    }
    form.onkeydown = (event) => event.key === "Escape" && !event.isComposing ? closeForm() : undefined;
    form.onsubmit = (event) => {
      event.preventDefault();
      runWithErrorAlert(() => onSubmit().then(closeForm));
    };
    footer.replaceChildren(form);
    (field instanceof HTMLInputElement ? field : cancelButton).focus();
  }

  const renameButton = createButton(labels.rename, () => {
    const field = createElement("input", {
      ariaLabel: labels.label,
      value: heading.textContent,
      maxLength: 120,
    });
    showForm(
      renameButton,
      field,
      createElement("button", { className: "primary" }, labels.save),
      async () => {
        const label = field.value.trim();
        if (label === "") return;
        await callBackend("rename", { id, label });
        heading.textContent = label;
      },
    );
    field.select();
  });

  const deleteButton = createButton(labels.delete, () => {
    const confirmText = createElement("span", { role: "alert" }, labels.confirmDelete);
    const confirmButton = createElement("button", { className: "danger", disabled: true }, labels.delete);
    setTimeout(() => confirmButton.disabled = false, CONFIRM_DELAY_MS);
    showForm(deleteButton, confirmText, confirmButton, async () => {
      // A bookmark that was deleted in another tab is removed from this page too.
      await callBackend("delete", { id }).catch((error) => isInvalidInput(error) || Promise.reject(error));
      onDelete(card);
    });
  });

  function showText(/** @type {string | undefined} */ fullText = undefined) {
    const source = fullText ?? bookmark.text + (bookmark.truncated ? "…" : "");
    renderMarkdown(text, source).catch(() => text.textContent = source);
    expandButton.textContent = fullText ? labels.less : labels.more;
    expandButton.ariaExpanded = String(Boolean(fullText));
  }

  const expandButton = createButton(labels.more, () =>
    runWithErrorAlert(async () => {
      if (expandButton.ariaExpanded === "true") return showText();
      /** @type {{ text: string }} */
      const fullBookmark = await callBackend("get", { id });
      showText(fullBookmark.text);
    }));

  const openButton = createButton(
    labels.open,
    () =>
      runWithErrorAlert(
        () => openConversation(bookmark.thread_id, bookmark.message_id),
        labels.noConversation,
      ),
    "",
  );

  const buttons = [openButton, ...bookmark.truncated ? [expandButton] : [], renameButton, deleteButton];
  footer.append(...buttons);
  showText();
  const header = createElement("header", {}, heading, createElement("time", { dateTime: created_at }, date));
  const card = createElement("article", { className: "card" }, header, text, errorAlert, footer);
  return card;
}
