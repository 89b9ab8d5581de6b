// @ts-check
/** @import { BrowserPlugin, ConversationAction } from "bulkhead" */
import { mountLibrary } from "./page.mjs";
import { getTranslations, isInvalidInput } from "./translations.mjs";

/** The backend counts code points, which `String.slice` can split. */
const truncateCodePoints = (/** @type {string} */ text, /** @type {number} */ length) =>
  [...text].slice(0, length).join("");

/** @returns {ConversationAction} */
function createSaveAction(/** @type {ReturnType<typeof getTranslations>} */ labels) {
  return {
    id: "save-answer",
    label: labels.saveAnswer,
    icon: "bookmark",
    available: (settings) => settings.enabled === true,
    async execute(context, { latestVisibleAnswer, callBackend, showMessage }) {
      const answer = await latestVisibleAnswer(context);
      if (!answer) return showMessage(labels.noAnswer);
      const { thread_id, values } = context.thread;
      const label = truncateCodePoints(values.title.trim() || answer.text, 120);
      const text = truncateCodePoints(answer.text, 12_000);
      try {
        await callBackend("save", { thread_id, message_id: answer.id, label, text });
        if (text !== answer.text) showMessage(labels.savedStart);
        else showMessage(answer.incomplete ? labels.savedIncomplete : labels.saved);
      } catch (error) {
        if (!isInvalidInput(error)) throw error;
        showMessage(labels.full);
      }
    },
  };
}

/** @type {BrowserPlugin} */
export default {
  apiVersion: 1,
  module: "bookmarks.v1",
  icon: "bookmark",
  surfaces: [{
    id: "library",
    slot: "page",
    title: "My bookmarks",
    navigation: { label: "My bookmarks", labelZh: "我的书签", icon: "bookmark" },
    mount: mountLibrary,
  }],
  conversationActions(_t, locale) {
    const labels = getTranslations(locale);
    return { label: labels.group, icon: "bookmark", actions: [createSaveAction(labels)] };
  },
};
