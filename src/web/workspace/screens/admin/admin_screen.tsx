/** The admin area. The server refuses its routes to members; this only shows them that there is no such page. */
import { Compass } from "lucide-preact";
import type { ComponentType } from "preact";
import { MissingScreen, Screen } from "../../shell/screen.tsx";
import { useText } from "../../state/app.ts";
import { useUser } from "../../state/user.ts";
import type { Text } from "../../text/en.ts";
import { Link } from "../../ui/button.tsx";
import { EventsPage } from "./events_page.tsx";
import { getAdminPath } from "./paths.ts";
import { PluginsPage } from "./plugins_page.tsx";
import { UsagePage } from "./usage_page.tsx";
import { UsersPage } from "./users/users_page.tsx";

interface AdminPage {
  /** The last segment of its path. */
  name: string;
  getLabels(t: Text): { title: string; text: string };
  Page: ComponentType;
}

/** In the order of the tabs. The first is the default. */
const PAGES: AdminPage[] = [
  { name: "plugins", getLabels: (t) => t.admin.plugins, Page: PluginsPage },
  { name: "users", getLabels: (t) => t.users, Page: UsersPage },
  { name: "events", getLabels: (t) => t.admin.events, Page: EventsPage },
  { name: "usage", getLabels: (t) => t.admin.usage, Page: UsagePage },
];

export function AdminScreen({ page }: { page?: string }) {
  const t = useText();
  const { me } = useUser();
  const current = page === undefined ? PAGES[0] : PAGES.find(({ name }) => name === page);
  if (!me.is_admin || !current) {
    return <MissingScreen icon={Compass} title={t.pageMissing} text={t.pageMissingText} />;
  }
  return (
    <Screen title={t.admin.title}>
      <div class="scroll">
        <div class="page admin stack">
          <nav class="tabs" aria-label={t.admin.title}>
            {PAGES.map(({ name, getLabels }) => (
              <Link key={name} to={getAdminPath(name)} aria-current={name === current.name && "page"}>
                {getLabels(t).title}
              </Link>
            ))}
          </nav>
          <p class="muted">{current.getLabels(t).text}</p>
          <current.Page />
        </div>
      </div>
    </Screen>
  );
}
