import { Blocks, type LucideIcon, Plug, Settings, ShieldCheck, SquarePen, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { truncateCodePoints } from "../../../lib/text/length.ts";
import { CONNECTIONS_PAGE_PATH } from "../../../protocol/http/connections.ts";
import type { PluginView } from "../../plugin_host/types.ts";
import { ADMIN_PATH } from "../screens/admin/paths.ts";
import { useApp, useIsChinese, useText } from "../state/app.ts";
import { ACCOUNT_PATH, getCapabilitiesPath, getSurfacePath, NEW_CHAT_PATH } from "../state/router.ts";
import { useUser } from "../state/user.ts";
import { Button, Link } from "../ui/button.tsx";
import { Boundary, ErrorNotice } from "../ui/feedback.tsx";
import { getPluginIcon, Logo } from "../ui/icons.tsx";
import { SearchButton } from "./search_dialog.tsx";
import { ThreadList } from "./thread_list.tsx";

/** On a narrow screen it is a drawer, which any link in it closes. */
export function Sidebar() {
  const t = useText();
  const { me, isDrawerOpen } = useUser();
  const ref = useRef<HTMLElement>(null);
  const isOpen = isDrawerOpen.value;
  const closeDrawer = () => isDrawerOpen.value = false;

  useLayoutEffect(() => {
    const narrow = matchMedia("(width < 48rem)");
    narrow.addEventListener("change", closeDrawer);
    return () => narrow.removeEventListener("change", closeDrawer);
  }, []);

  useEffect(() => {
    if (!isOpen) return;
    ref.current!.querySelector("button")!.focus();
    return () => document.getElementById("open-drawer")?.focus();
  }, [isOpen]);

  function onKeyDown({ key, target }: KeyboardEvent) {
    if (key === "Escape" && !(target as Element).closest("dialog, [role=menu]")) closeDrawer();
  }

  return (
    <>
      {isOpen && <div class="scrim" onClick={closeDrawer} />}
      <aside
        ref={ref}
        class={isOpen ? "sidebar open" : "sidebar"}
        aria-label={t.sidebar}
        onClick={({ target }) => (target as Element).closest("a") && closeDrawer()}
        onKeyDown={onKeyDown}
      >
        <div class="brand row">
          <Logo size={26} />
          <span>Bulkhead</span>
          <Button kind="quiet" class="narrow-only" icon={X} label={t.closeSidebar} onClick={closeDrawer} />
        </div>
        <Navigation />
        <ThreadList />
        <Link to={ACCOUNT_PATH} class="nav-item account-link" aria-label={`${t.account}: ${me.username}`}>
          <span class="avatar" data-initial={truncateCodePoints(me.username, 1)} />
          <span class="clip">{me.username}</span>
          <Settings />
        </Link>
      </aside>
    </>
  );
}

function Navigation() {
  const t = useText();
  const { me, plugins } = useUser();
  const { screen } = useApp().router.route.value;
  return (
    <nav class="main-nav" aria-label={t.workspace}>
      <Entry to={NEW_CHAT_PATH} icon={SquarePen} label={t.newChat} />
      <SearchButton />
      <Entry
        to={getCapabilitiesPath("extensions")}
        icon={Blocks}
        label={t.capabilities}
        isCurrent={screen === "capabilities"}
      />
      {me.is_admin && (
        <Entry to={ADMIN_PATH} icon={ShieldCheck} label={t.admin.title} isCurrent={screen === "admin"} />
      )}
      <Entry
        to={CONNECTIONS_PAGE_PATH}
        icon={Plug}
        label={t.connections.title}
        isCurrent={screen === "connections"}
      />
      <ErrorNotice error={plugins.error.value} onRetry={plugins.refreshListings} />
      {plugins.views.value.map((view) => (
        <Boundary key={view.listing.namespace} name={`the pages of ${view.listing.namespace}`}>
          <PluginEntries view={view} />
        </Boundary>
      ))}
    </nav>
  );
}

function PluginEntries({ view }: { view: PluginView }) {
  const isChinese = useIsChinese();
  return (
    <>
      {view.surfaces.map(({ id, navigation }) =>
        navigation && (
          <Entry
            key={id}
            to={getSurfacePath(view.listing.namespace, id)}
            icon={getPluginIcon(navigation.icon ?? view.icon)}
            label={isChinese && navigation.labelZh || navigation.label}
          />
        )
      )}
    </>
  );
}

function Entry(
  { to, icon: Icon, label, isCurrent }: { to: string; icon: LucideIcon; label: string; isCurrent?: boolean },
) {
  return (
    <Link to={to} class="nav-item" {...isCurrent && { "aria-current": "page" }}>
      <Icon />
      <span class="clip">{label}</span>
    </Link>
  );
}
