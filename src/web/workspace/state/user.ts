/** State that belongs to one login, and ends with it. */
import { signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { CurrentUser } from "../../../protocol/http/accounts.ts";
import { createPluginHost } from "../../plugin_host/plugin_host.ts";
import type { AppState } from "./app.ts";
import { createDrafts } from "./drafts.ts";
import { createNotices } from "./notices.ts";
import { createThreads } from "./threads.ts";
import { createUploads } from "./uploads.ts";

export function createUserState(app: AppState, me: CurrentUser) {
  const notices = createNotices();
  const threads = createThreads(app.gateway);
  const drafts = createDrafts(me.user_id);
  const uploads = createUploads(app.gateway, drafts);
  const plugins = createPluginHost({ ...app, threads, notices, drafts });

  function dispose() {
    plugins.dispose();
    uploads.abortUploads();
    const session = app.session.state.peek();
    if (session.kind === "signed_out" && !session.expired) drafts.clear();
  }

  return { me, notices, threads, plugins, drafts, uploads, isDrawerOpen: signal(false), dispose };
}

export type UserState = ReturnType<typeof createUserState>;

export const UserContext = createContext<UserState | null>(null);

export function useUser(): UserState {
  return useContext(UserContext)!;
}
