import { ChevronLeft, ChevronRight } from "lucide-preact";
import type { ThreadVersion } from "../../../protocol/http/threads.ts";
import { useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";
import { focusComposer } from "./keyboard.ts";
import { useConversationAction } from "./actions.ts";
import type { Conversation } from "./conversation.ts";

/** The versions with one parent, in order. `null` stands for the turn that is in the thread. */
function orderVersions(versions: ThreadVersion[]): (ThreadVersion | null)[] {
  const sorted = versions.toSorted((a, b) => a.number - b.number);
  const gapIndex = sorted.findIndex(({ number }, index) => number !== index + 1);
  return (sorted as (ThreadVersion | null)[]).toSpliced(gapIndex < 0 ? sorted.length : gapIndex, 0, null);
}

/** Switches between the alternatives of the turn after the message `parentId`, if it has any. */
export function VersionSwitcher(
  { conversation, parentId }: { conversation: Conversation; parentId: string | null | undefined },
) {
  const t = useText();
  const restoring = useConversationAction(conversation, async ({ version_id }: ThreadVersion) => {
    await conversation.restoreVersion(version_id);
    // The message that had the focus may have been replaced.
    requestAnimationFrame(() => document.activeElement === document.body && focusComposer());
  });
  const ordered = orderVersions(
    conversation.versions.value.filter((each) => each.parent_message_id === parentId),
  );
  if (ordered.length === 1) return null;
  const index = ordered.indexOf(null);
  const renderButton = (
    version: ThreadVersion | null | undefined,
    icon: typeof ChevronLeft,
    label: string,
  ) => (
    <Button
      kind="quiet"
      class="small"
      icon={icon}
      label={label}
      data-repeatable
      aria-disabled={!version || restoring.isBlocked}
      onClick={() => version && restoring.run(version)}
    />
  );
  return (
    <div class="versions row" role="group" aria-label={t.versionOf(index + 1, ordered.length)}>
      {renderButton(ordered[index - 1], ChevronLeft, t.previousVersion)}
      <small aria-hidden>{index + 1} / {ordered.length}</small>
      {renderButton(ordered[index + 1], ChevronRight, t.nextVersion)}
    </div>
  );
}
