/** The signed-in workspace: the sidebar, the current route's screen, and the overlays. */
import { Compass, RefreshCw } from "lucide-preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import type { CurrentUser } from "../../../protocol/http/accounts.ts";
import { ChatScreen } from "../chat/chat_screen.tsx";
import { PluginConnectionPrompt } from "../connections/connection_prompt.tsx";
import { ConnectionsScreen } from "../connections/connections_screen.tsx";
import { AccountScreen } from "../screens/account/account_screen.tsx";
import { AdminScreen } from "../screens/admin/admin_screen.tsx";
import { CapabilitiesScreen } from "../screens/capabilities/capabilities_screen.tsx";
import { SurfaceScreen } from "../screens/surface.tsx";
import { useApp, useText } from "../state/app.ts";
import { createUserState, UserContext, useUser } from "../state/user.ts";
import { Button } from "../ui/button.tsx";
import { Boundary, Notice } from "../ui/feedback.tsx";
import { LinkConfirmation, Toasts } from "./overlays.tsx";
import { MissingScreen } from "./screen.tsx";
import { Sidebar } from "./sidebar.tsx";

export function Shell({ me }: { me: CurrentUser }) {
  const app = useApp();
  const t = useText();
  const user = useMemo(() => createUserState(app, me), []);
  useLayoutEffect(() => user.dispose, []);

  function skipToContent(event: Event) {
    event.preventDefault();
    document.getElementById("main")!.focus();
  }

  return (
    <UserContext.Provider value={user}>
      <div class="shell">
        <a class="skip-link button primary" href="#main" onClick={skipToContent}>{t.skipToContent}</a>
        <Sidebar />
        <Main />
      </div>
      <Toasts />
      <LinkConfirmation />
    </UserContext.Provider>
  );
}

function Main() {
  const t = useText();
  const { notices, isDrawerOpen } = useUser();
  const route = useApp().router.route.value;
  const renderReloadOffer = (text: string) => (
    <Notice
      tone="warning"
      action={<Button class="small" icon={RefreshCw} onClick={() => location.reload()}>{t.reload}</Button>}
    >
      {text}
    </Notice>
  );

  function renderScreen() {
    switch (route.screen) {
      case "entry":
        return null;
      case "chat":
        return <ChatScreen threadId={route.threadId} />;
      case "capabilities":
        return <CapabilitiesScreen tab={route.tab} />;
      case "surface":
        return <SurfaceScreen key={`${route.namespace}/${route.surfaceId}`} {...route} />;
      case "connections":
        return <ConnectionsScreen />;
      case "account":
        return <AccountScreen />;
      case "admin":
        return <AdminScreen page={route.page} />;
      case "missing":
        return <MissingScreen icon={Compass} title={t.pageMissing} text={t.pageMissingText} />;
    }
  }

  return (
    <main id="main" tabIndex={-1} inert={isDrawerOpen.value}>
      {notices.reloadOffered.value && renderReloadOffer(t.reloadOffer)}
      <PluginConnectionPrompt />
      <Boundary key={route.screen} name="this screen" fallback={renderReloadOffer(t.screenFailed)}>
        {renderScreen()}
      </Boundary>
    </main>
  );
}
