/** The current login, updated when the session expires or another tab changes it. */
import { signal } from "@preact/signals";
import type { AuthStatus, CurrentUser } from "../../../protocol/http/accounts.ts";
import { createGateway, hasStatus } from "./gateway.ts";

type SessionState =
  | { kind: "loading" }
  | { kind: "unreachable"; error: unknown }
  | { kind: "signed_out"; status: AuthStatus; expired: boolean }
  | { kind: "signed_in"; me: CurrentUser };

export function createSession(base: string) {
  const state = signal<SessionState>({ kind: "loading" });
  const tabChannel = new BroadcastChannel("bulkhead-session");
  /** Numbers the refreshes and sign-ins, so that a slow response cannot overwrite a later one. */
  let latestSequence = 0;
  /** The CSRF token of the last login that was signed out, in this tab or another. */
  let signedOutCsrfToken: string | null = null;

  function getCsrfToken() {
    const current = state.peek();
    return current.kind === "signed_in" ? current.me.csrf_token : null;
  }
  const gateway = createGateway(base, {
    getCsrfToken,
    onSessionError: () => getCsrfToken() && refreshSession(),
  });
  // A 401 is a valid result of `refreshSession`, and must not trigger another refresh.
  const refreshClient = createGateway(base, { getCsrfToken, onSessionError() {} });

  async function fetchState(expired: boolean): Promise<SessionState> {
    try {
      return { kind: "signed_in", me: await refreshClient.get("/api/auth/me") };
    } catch (error) {
      if (!hasStatus(error, 401)) throw error;
      return { kind: "signed_out", status: await refreshClient.get("/api/auth/status"), expired };
    }
  }

  /** Fetches the current login. A network error does not sign the user out. */
  async function refreshSession(): Promise<void> {
    const sequence = ++latestSequence;
    const before = state.peek();
    const expired = before.kind === "signed_out"
      ? before.expired
      : before.kind === "signed_in" && getCsrfToken() !== signedOutCsrfToken;
    const after = await fetchState(expired).catch((error): SessionState =>
      before.kind === "loading" || before.kind === "unreachable" ? { kind: "unreachable", error } : before
    );
    if (sequence === latestSequence) state.value = after;
  }

  function onSessionChange({ signedOut = false }) {
    if (signedOut) signedOutCsrfToken = getCsrfToken();
    return refreshSession();
  }

  tabChannel.onmessage = (event) => onSessionChange(event.data);
  document.addEventListener("visibilitychange", () => document.hidden || refreshSession());
  refreshSession();

  return {
    state,
    gateway,
    refreshSession,
    async signIn(route: "login" | "setup" | "link", credentials: object) {
      const me = await gateway.post<CurrentUser>(`/api/auth/${route}`, credentials);
      latestSequence++;
      state.value = { kind: "signed_in", me };
      tabChannel.postMessage({});
    },
    async signOut() {
      await gateway.send("POST", "/api/auth/logout");
      tabChannel.postMessage({ signedOut: true });
      await onSessionChange({ signedOut: true });
    },
  };
}
