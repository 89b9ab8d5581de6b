/** Search in the user's conversations, by text and by the date of their last use. */
import { Search } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { foldForSearch, parseSearchTerms } from "../../../lib/text/search_folding.ts";
import type { ThreadListItem } from "../../../protocol/http/threads.ts";
import { openChatAtMessage } from "../chat/message_anchor.ts";
import { useApp, useText } from "../state/app.ts";
import { getChatPath } from "../state/router.ts";
import type { ThreadPage } from "../state/threads.ts";
import { useUser } from "../state/user.ts";
import { Button, hasModifierKey } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Busy, ErrorNotice } from "../ui/feedback.tsx";
import { getDayStart, useFormats } from "../ui/formats.ts";

const DEBOUNCE_MS = 200;

interface SearchFields {
  q: string;
  /** Values of date inputs. Both days are included. */
  from: string;
  to: string;
}

function useSearch({ q, from, to }: SearchFields) {
  const { threads } = useUser();
  const [state, setState] = useState<{ page?: ThreadPage & { q: string }; error?: unknown }>({});
  /** Aborting a request that is outdated stops its scan on the server. */
  const latestRequest = useRef<AbortController>(undefined);

  async function loadPage(previous?: ThreadPage) {
    latestRequest.current?.abort();
    const { signal } = latestRequest.current = new AbortController();
    const query = { q, since: getDayStart(from, 0), until: getDayStart(to, 1), cursor: previous?.cursor };
    const next = await threads.fetchPage(query, signal).then(
      ({ items, cursor }) => ({ page: { q, cursor, items: [...previous?.items ?? [], ...items] } }),
      (error) => ({ error }),
    );
    if (!signal.aborted) setState(next);
  }

  useEffect(() => {
    const timer = setTimeout(loadPage, q ? DEBOUNCE_MS : 0);
    return () => {
      clearTimeout(timer);
      latestRequest.current?.abort();
    };
  }, [q, from, to]);
  return { ...state, loadPage };
}

/** Marks the characters of `text` that match one of the folded `terms`. */
function Highlighted({ text, terms }: { text: string; terms: string[] }) {
  const graphemes = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
  const folded = graphemes.map(foldForSearch);
  const isMarked = graphemes.map(() => false);
  const graphemeIndexes = folded.flatMap(({ length }, index) => Array<number>(length).fill(index));
  const foldedText = folded.join("");
  for (const term of terms) {
    for (let at = foldedText.indexOf(term); at >= 0; at = foldedText.indexOf(term, at + term.length)) {
      isMarked.fill(true, graphemeIndexes[at], graphemeIndexes[at + term.length - 1]! + 1);
    }
  }
  const starts = [...isMarked.keys()].filter((index) => isMarked[index] !== isMarked[index - 1]);
  return (
    <>
      {starts.map((start, index) => {
        const run = graphemes.slice(start, starts[index + 1]).join("");
        return isMarked[start] ? <mark key={start}>{run}</mark> : run;
      })}
    </>
  );
}

function SearchResult({ item, terms, onOpen }: { item: ThreadListItem; terms: string[]; onOpen(): void }) {
  const t = useText();
  const { router } = useApp();
  const { formatDate } = useFormats();
  const { thread_id, updated_at, values, match } = item;
  function onClick(event: MouseEvent) {
    if (hasModifierKey(event)) return;
    event.preventDefault();
    openChatAtMessage(router, thread_id, match?.message_id);
    onOpen();
  }
  return (
    <li>
      <a href={router.getHref(getChatPath(thread_id))} onClick={onClick}>
        <strong class="clip" dir="auto">
          <Highlighted text={values.title || t.newChat} terms={terms} />
        </strong>
        <time dateTime={updated_at}>{formatDate(updated_at)}</time>
        {match && (
          <small dir="auto">
            <Highlighted text={match.snippet} terms={terms} />
          </small>
        )}
      </a>
    </li>
  );
}

function SearchDialog({ onClose }: { onClose(): void }) {
  const t = useText();
  const [fields, setFields] = useState<SearchFields>({ q: "", from: "", to: "" });
  const { page, error, loadPage } = useSearch(fields);
  const terms = parseSearchTerms(page?.q ?? "");
  const bindField = (name: keyof SearchFields) => ({
    value: fields[name],
    onInput: ({ currentTarget: { value } }: { currentTarget: HTMLInputElement }) =>
      setFields((previous) => ({ ...previous, [name]: value })),
  });
  return (
    <Dialog title={t.searchChats} isWide onClose={onClose}>
      <div class="search-fields" role="search">
        <input type="search" aria-label={t.searchText} placeholder={t.searchText} {...bindField("q")} />
        <label>
          {t.searchFrom} <input type="date" max={fields.to || "9998-12-31"} {...bindField("from")} />
        </label>
        <label>
          {t.searchTo} <input type="date" min={fields.from} max="9998-12-31" {...bindField("to")} />
        </label>
      </div>
      <ErrorNotice error={error} onRetry={loadPage} />
      <small role="status">{page && t.resultCount(page.items.length, page.cursor !== null)}</small>
      <div class="search-results">
        {!page && !error && <Busy />}
        <ul aria-label={t.searchResults}>
          {page?.items.map((item) => (
            <SearchResult key={item.thread_id} item={item} terms={terms} onOpen={onClose} />
          ))}
        </ul>
        {page?.cursor && page.q === fields.q && (
          <Button
            kind="quiet"
            class="small"
            onClick={() => loadPage(page)}
          >
            {t.showMore}
          </Button>
        )}
      </div>
    </Dialog>
  );
}

export function SearchButton() {
  const t = useText();
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class="nav-item" onClick={() => setOpen(true)}>
        <Search />
        <span class="clip">{t.searchChats}</span>
      </button>
      {isOpen && <SearchDialog onClose={() => setOpen(false)} />}
    </>
  );
}
