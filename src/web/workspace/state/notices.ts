/** Notifications outside any screen: toasts, a link to confirm, a missing connection, and the offer to reload. */
import { signal } from "@preact/signals";
import { truncateCodePoints } from "../../../lib/text/length.ts";
import { MAX_TOAST_LENGTH } from "../../plugin_api/protocol.ts";

export interface Toast {
  text: string;
  /** The title of the plugin that sent it. */
  from?: string;
  isError?: boolean;
}

/** Prevents a plugin from covering the page with toasts. */
const MAX_TOASTS = 3;

export function createNotices() {
  const toasts = signal<(Toast & { id: number })[]>([]);
  let lastId = 0;
  return {
    toasts,
    link: signal<{ url: string; from: string } | null>(null),
    reloadOffered: signal(false),
    /** The connection that a plugin's action lacked, and the workspace path at that time. */
    missingConnection: signal<{ name: string; path: string } | null>(null),
    /** Counts the connections made from that prompt. A plugin's page is mounted again after each. */
    connectCount: signal(0),
    show(toast: Toast) {
      const shown = { ...toast, text: truncateCodePoints(toast.text, MAX_TOAST_LENGTH), id: ++lastId };
      toasts.value = [...toasts.peek(), shown].slice(-MAX_TOASTS);
    },
    dismiss(id: number) {
      toasts.value = toasts.peek().filter((toast) => toast.id !== id);
    },
  };
}

export type Notices = ReturnType<typeof createNotices>;
