// @ts-check
/** @import { PageSurface } from "bulkhead" */
/** @import { Match } from "../search.ts" */
import { createBookmarkCard } from "./card.mjs";
import { createElement } from "./element.mjs";
import { getTranslations } from "./translations.mjs";

const DEBOUNCE_MS = 150;
/** Assets need the session cookie when the plugin is trusted and the page is on another origin. */
const crossOrigin = "use-credentials";
const getAssetUrl = (/** @type {string} */ name) => new URL(name, import.meta.url).href;

/** @type {PageSurface["mount"]} */
export function mountLibrary(root, context) {
  const labels = getTranslations(context.locale);
  const query = createElement("input", {
    type: "search",
    ariaLabel: labels.search,
    placeholder: labels.search,
    maxLength: 200,
  });
  const summary = createElement("p", { role: "status", className: "summary" });
  const errorAlert = createElement("p", { role: "alert", className: "error" });
  const results = createElement("div", { className: "results" });
  const olderButton = createElement(
    "button",
    { type: "button", className: "older", hidden: true },
    labels.older,
  );
  let latestRequest = new AbortController();
  let oldestId = "";
  let totalCount = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let debounceTimer;

  function createEmptyState(/** @type {boolean} */ hasQuery) {
    return createElement(
      "div",
      { className: "empty", role: "status" },
      createElement("img", { crossOrigin, src: getAssetUrl("bookmark.svg"), alt: "", width: 56, height: 56 }),
      createElement("h2", {}, hasQuery ? labels.noMatchTitle : labels.emptyTitle),
      createElement("p", {}, hasQuery ? labels.noMatchHint : labels.emptyHint),
    );
  }

  /** Resolves to `undefined` if the request failed, or a later one replaced it. */
  async function fetchPage(/** @type {string} */ action, /** @type {{ id?: string }} */ position) {
    latestRequest.abort();
    const { signal } = latestRequest = new AbortController();
    try {
      /** @type {{ items: Match[], total: number }} */
      const page = await context.callBackend(action, { query: query.value, ...position }, { signal });
      errorAlert.textContent = "";
      return page;
    } catch {
      if (!signal.aborted) errorAlert.textContent = labels.failed;
    }
  }

  function showTotal(/** @type {number} */ total) {
    totalCount = total;
    summary.textContent = labels.count(total);
    summary.hidden = total === 0;
    olderButton.hidden = results.querySelectorAll("article").length >= total;
    if (total === 0) results.replaceChildren(createEmptyState(query.value.trim() !== ""));
  }

  /** Returns the first new card. */
  function appendPage(/** @type {{ items: Match[], total: number }} */ { items, total }) {
    const cards = items.map((item) => createBookmarkCard(item, context, handleDelete));
    results.append(...cards);
    oldestId = items.at(-1)?.id ?? oldestId;
    showTotal(total);
    // Bookmarks that were saved in another tab count in the total, and are newer than any of these.
    if (items.length === 0) olderButton.hidden = true;
    return cards[0];
  }

  async function refreshResults() {
    const page = await fetchPage("search", {});
    if (!page) return;
    results.replaceChildren();
    appendPage(page);
  }

  olderButton.onclick = async () => {
    const page = await fetchPage("search_older", { id: oldestId });
    if (page) (appendPage(page)?.querySelector("button") ?? query).focus();
  };

  function handleDelete(/** @type {HTMLElement} */ card) {
    ((card.nextElementSibling ?? card.previousElementSibling)?.querySelector("button") ?? query).focus();
    card.remove();
    showTotal(totalCount - 1);
  }

  query.oninput = () => {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(refreshResults, DEBOUNCE_MS);
  };

  const styles = createElement("link", { rel: "stylesheet", crossOrigin, href: getAssetUrl("styles.css") });
  root.append(styles, query, summary, errorAlert, results, olderButton);
  refreshResults();
  return {
    refresh: refreshResults,
    dispose() {
      clearTimeout(debounceTimer);
      root.replaceChildren();
    },
  };
}
