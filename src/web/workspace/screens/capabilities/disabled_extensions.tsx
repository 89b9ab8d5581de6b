import type { DisabledEntry } from "../../../../protocol/deployment.ts";
import { useText } from "../../state/app.ts";

export const DISABLED_EXTENSIONS_ROUTE = "/api/admin/disabled-extensions";

/** Nothing of these entries is loaded, so a card has only what the config says. */
export function DisabledExtensions({ entries }: { entries: DisabledEntry[] }) {
  const { disabledEntries: labels } = useText();
  if (entries.length === 0) return null;
  return (
    <section class="stack others">
      <div>
        <h2>{labels.title}</h2>
        <p class="muted">{labels.text}</p>
      </div>
      <div class="cards">
        {entries.map(({ name, kind, source, location }) => (
          <article key={name} class="card extension stack" aria-label={name}>
            <header>
              <h2>{name}</h2>
              <small>{[labels.kinds[kind], source].filter(Boolean).join(" · ")}</small>
            </header>
            <p class="badge">{labels.state}</p>
            <small>{location}</small>
          </article>
        ))}
      </div>
    </section>
  );
}
