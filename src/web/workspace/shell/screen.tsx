import { type LucideIcon, PanelLeft } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { useText } from "../state/app.ts";
import { NEW_CHAT_PATH } from "../state/router.ts";
import { useUser } from "../state/user.ts";
import { Button, Link } from "../ui/button.tsx";
import { EmptyState } from "../ui/feedback.tsx";

export function useDocumentTitle(title: string): void {
  useLayoutEffect(() => void (document.title = `${title} · Bulkhead`), [title]);
}

/** A screen of the workspace, under a bar with its title. */
export function Screen(
  { title, actions, children }: { title: string; actions?: ComponentChildren; children: ComponentChildren },
) {
  const t = useText();
  const { isDrawerOpen } = useUser();
  useDocumentTitle(title);
  return (
    <>
      <header class="top-bar row">
        <Button
          id="open-drawer"
          kind="quiet"
          class="narrow-only"
          icon={PanelLeft}
          label={t.openSidebar}
          onClick={() => isDrawerOpen.value = true}
        />
        <h1 class="clip">{title}</h1>
        {actions}
      </header>
      {children}
    </>
  );
}

export function MissingScreen(props: { icon: LucideIcon; title: string; text: string }) {
  return (
    <Screen title={props.title}>
      <EmptyState {...props}>
        <Link to={NEW_CHAT_PATH} class="button primary">{useText().startChat}</Link>
      </EmptyState>
    </Screen>
  );
}
