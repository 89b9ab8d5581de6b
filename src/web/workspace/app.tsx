import { useLayoutEffect } from "preact/hooks";
import { PASSWORD_LINK_PATH } from "../../protocol/http/accounts.ts";
import { AUTHORIZE_PATH } from "../../protocol/http/oauth.ts";
import { ConnectionFailureScreen } from "./connections/failure_screen.tsx";
import { ConsentScreen } from "./screens/consent.tsx";
import { EntryScreen, UnknownPathScreen, UnreachableScreen } from "./screens/entry.tsx";
import { PasswordLinkScreen } from "./screens/password_link.tsx";
import { Shell } from "./shell/shell.tsx";
import { AppContext, type AppState, useApp } from "./state/app.ts";
import { NEW_CHAT_PATH } from "./state/router.ts";

/** The paths that only sign the user in, without a trailing slash. */
const ENTRY_PATHS = ["", "/login", "/setup", "/workspace"];

export function App({ state }: { state: AppState }) {
  return (
    <AppContext.Provider value={state}>
      <SessionGate />
    </AppContext.Provider>
  );
}

/** The sign-in form replaces any screen without changing the URL, so a deep link works after sign-in. */
function SessionGate() {
  const { session, router, connectionFailure } = useApp();
  const state = session.state.value;
  const pathname = router.path.value.replace(/\/*(\?.*)?$/s, "");
  const atConsent = pathname === AUTHORIZE_PATH;
  const atEntry = state.kind === "signed_in" && ENTRY_PATHS.includes(pathname);
  useLayoutEffect(() => {
    if (atEntry) router.navigate(NEW_CHAT_PATH, { replace: true });
  }, [atEntry]);

  if (connectionFailure) return <ConnectionFailureScreen failure={connectionFailure} />;
  if (pathname === PASSWORD_LINK_PATH) return <PasswordLinkScreen />;
  if (router.route.value.screen === "entry" && !atConsent && !ENTRY_PATHS.includes(pathname)) {
    return <UnknownPathScreen />;
  }
  switch (state.kind) {
    case "loading":
      return null;
    case "unreachable":
      return <UnreachableScreen error={state.error} />;
    case "signed_out":
      return <EntryScreen status={state.status} expired={state.expired} />;
    case "signed_in":
      if (atConsent) return <ConsentScreen key={state.me.csrf_token} me={state.me} />;
      // Each login has its own CSRF token, so a new login, like a change of roles, discards the previous state.
      return <Shell key={[state.me.csrf_token, state.me.is_admin, ...state.me.roles].join()} me={state.me} />;
  }
}
