/** The address bar as a signal. Paths here leave out the deployment's prefix. */
import { computed, signal } from "@preact/signals";

export const NEW_CHAT_PATH = "/workspace/chats/new";
export const ACCOUNT_PATH = "/workspace/account";
export const getChatPath = (threadId: string) => `/workspace/chats/${encodeURIComponent(threadId)}`;
export const getCapabilitiesPath = (tab: "extensions" | "tools") => `/workspace/capabilities?tab=${tab}`;
export const getSurfacePath = (namespace: string, id: string, threadId?: string) =>
  `/workspace/extensions/${namespace}/${id}${threadId ? `?thread=${threadId}` : ""}`;

type Route =
  | { screen: "entry" | "account" | "connections" | "missing" }
  | { screen: "admin"; page?: string }
  | { screen: "chat"; threadId: string | null }
  | { screen: "capabilities"; tab: "extensions" | "tools" }
  | { screen: "surface"; namespace: string; surfaceId: string };

export function parseRoute(path: string): Route {
  const [pathname = "", query] = path.split("?");
  const [root, section, firstSegment, secondSegment, ...rest] = pathname.split("/").filter(Boolean);
  if (root !== "workspace" || !section) return { screen: "entry" };
  if (section === "chats" && !secondSegment) {
    return { screen: "chat", threadId: firstSegment && firstSegment !== "new" ? firstSegment : null };
  }
  if (section === "extensions" && firstSegment && secondSegment && rest.length === 0) {
    return { screen: "surface", namespace: firstSegment, surfaceId: secondSegment };
  }
  if (section === "admin" && !secondSegment) return { screen: "admin", page: firstSegment };
  if (section === "capabilities" && !firstSegment) {
    const tab = new URLSearchParams(query).get("tab") === "tools" ? "tools" : "extensions";
    return { screen: "capabilities", tab };
  }
  if (section === "connections" && !firstSegment) return { screen: "connections" };
  return { screen: section === "account" && !firstSegment ? "account" : "missing" };
}

export function createRouter(prefix: string) {
  function readPath() {
    const { pathname, search } = location;
    return (`${pathname}/`.startsWith(`${prefix}/`) ? pathname.slice(prefix.length) : pathname) + search;
  }
  const path = signal(readPath());
  addEventListener("popstate", () => path.value = readPath());

  return {
    path,
    route: computed(() => parseRoute(path.value)),
    /** A parameter of the current query string. */
    getParameter: (name: string) => new URLSearchParams(path.value.split("?")[1]).get(name),
    getHref: (to: string) => prefix + to,
    navigate(to: string, { replace = false } = {}) {
      history[replace || to === path.peek() ? "replaceState" : "pushState"](null, "", prefix + to);
      path.value = to;
    },
  };
}
