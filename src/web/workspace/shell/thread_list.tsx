import { Ellipsis, FileBraces, FileText, LoaderCircle, Pencil, Trash2 } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { DAY_MS } from "../../../lib/units.ts";
import type { ThreadSummary } from "../../../sdk/types/messages.ts";
import { useApp, useText } from "../state/app.ts";
import { getChatPath, NEW_CHAT_PATH } from "../state/router.ts";
import { getThreadApiPath } from "../state/threads.ts";
import { useUser } from "../state/user.ts";
import { Button, Link } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { ErrorNotice } from "../ui/feedback.tsx";
import { Field } from "../ui/form.tsx";
import { Menu, MenuItem } from "../ui/menu.tsx";
import { useTask } from "../ui/tasks.ts";
import { useResume } from "../ui/use_resume.ts";
import { ActionGroups } from "./plugin_actions.tsx";

const STATUS_POLL_INTERVAL_MS = 3000;

function getPeriod({ updated_at }: ThreadSummary) {
  const daysBeforeToday = (new Date().setHours(0, 0, 0, 0) - Date.parse(updated_at)) / DAY_MS;
  if (daysBeforeToday <= 0) return "today";
  return daysBeforeToday <= 1 ? "yesterday" : daysBeforeToday <= 7 ? "week" : "older";
}

/** A run continues after the user leaves its conversation, and may then wait for an approval or end. */
function useStatusUpdates() {
  const { threads } = useUser();
  const hasRunningThread = threads.items.value.some(({ thread_id }) =>
    threads.statuses.value[thread_id] === "running"
  );
  useResume(threads.refreshList, hasRunningThread ? STATUS_POLL_INTERVAL_MS : undefined);
}

export function ThreadList() {
  const t = useText();
  const { threads } = useUser();
  const paging = useTask(threads.loadMore);
  useEffect(() => void paging.run(), []);
  useStatusUpdates();
  const items = threads.items.value;
  const hasMore = threads.hasMore.value;

  return (
    <nav id="conversations" class="thread-list" aria-label={t.conversations} tabIndex={-1}>
      {items.flatMap((thread, index) => {
        const period = getPeriod(thread);
        const isFirst = index === 0 || getPeriod(items[index - 1]!) !== period;
        const row = <ThreadRow key={thread.thread_id} thread={thread} />;
        return isFirst ? [<h2 key={period}>{t.periods[period]}</h2>, row] : [row];
      })}
      {items.length === 0 && !hasMore && <small>{t.noConversations}</small>}
      <ErrorNotice error={paging.error} onRetry={paging.run} />
      {items.length > 0 && hasMore && !paging.error && (
        <Button
          kind="quiet"
          class="small"
          aria-disabled={paging.busy}
          onClick={() => paging.run()}
        >
          {t.showMore}
        </Button>
      )}
    </nav>
  );
}

function ThreadRow({ thread }: { thread: ThreadSummary }) {
  const t = useText();
  const { router, gateway } = useApp();
  const { threads, drafts } = useUser();
  const [openDialog, setOpenDialog] = useState<"rename" | "delete" | null>(null);
  const id = thread.thread_id;
  const title = thread.values.title || t.newChat;
  const status = threads.statuses.value[id];
  const closeDialog = () => setOpenDialog(null);

  async function renameThread(fields: { title: string }) {
    await threads.renameThread(id, fields.title.trim());
    closeDialog();
  }

  function exportThread(format: "md" | "json") {
    const href = gateway.getUrl(`${getThreadApiPath(id)}/export?format=${format}`);
    Object.assign(document.createElement("a"), { href, download: "" }).click();
  }

  async function deleteThread() {
    await threads.removeThread(id);
    drafts.deleteDraft(id);
    if (router.path.peek() === getChatPath(id)) router.navigate(NEW_CHAT_PATH, { replace: true });
  }

  return (
    <div class="thread-row">
      <Link to={getChatPath(id)} class="nav-item" title={title}>
        <span class="clip">{title}</span>
        {status === "waiting" && <span class="badge warning">{t.waiting}</span>}
        {status === "running" && (
          <LoaderCircle class="spin">
            <title>{t.running}</title>
          </LoaderCircle>
        )}
      </Link>
      <Menu button={{ icon: Ellipsis, label: t.actionsFor(title), class: "small" }}>
        <MenuItem icon={Pencil} label={t.rename} onSelect={() => setOpenDialog("rename")} />
        <MenuItem icon={Trash2} label={t.delete} onSelect={() => setOpenDialog("delete")} />
        <MenuItem icon={FileText} label={t.exportMarkdown} onSelect={() => exportThread("md")} />
        <MenuItem icon={FileBraces} label={t.exportJson} onSelect={() => exportThread("json")} />
        <ActionGroups thread={thread} />
      </Menu>
      {openDialog === "rename" && (
        <FormDialog
          title={t.renameConversation}
          submitLabel={t.save}
          onSubmit={renameThread}
          onCancel={closeDialog}
        >
          <Field label={t.title} name="title" defaultValue={title} autoComplete="off" />
        </FormDialog>
      )}
      {openDialog === "delete" && (
        <FormDialog
          title={t.deleteConversation}
          submitLabel={t.delete}
          isDestructive
          onSubmit={deleteThread}
          onCancel={closeDialog}
        >
          <p>{t.deleteConversationText(title)}</p>
        </FormDialog>
      )}
    </div>
  );
}
