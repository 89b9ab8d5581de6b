/** Plugins' conversation actions, for the chat's toolbar and for each conversation's menu. */
import { Ellipsis } from "lucide-preact";
import type { ThreadSummary } from "../../../sdk/types/messages.ts";
import type { PluginView } from "../../plugin_host/types.ts";
import { useText } from "../state/app.ts";
import { useUser } from "../state/user.ts";
import { Boundary } from "../ui/feedback.tsx";
import { getPluginIcon } from "../ui/icons.tsx";
import { Menu, MenuItem } from "../ui/menu.tsx";

interface ActionTarget {
  thread: ThreadSummary;
}

/** Groups after these share one menu. */
const TOOLBAR_BUTTONS = 3;

function useViewsWithActions() {
  return useUser().plugins.views.value.filter((view) => view.actions?.actions.length);
}

/** Each plugin's part of a menu or toolbar has an error boundary of its own. */
function renderPluginParts(views: PluginView[], Part: typeof Group, target: ActionTarget) {
  return views.map((view) => (
    <Boundary key={view.listing.namespace} name={`the actions of ${view.listing.namespace}`}>
      <Part view={view} {...target} />
    </Boundary>
  ));
}

export function ToolbarActions(target: ActionTarget) {
  const t = useText();
  const views = useViewsWithActions();
  return (
    <div class="toolbar row">
      {renderPluginParts(views.slice(0, TOOLBAR_BUTTONS), GroupMenu, target)}
      {views.length > TOOLBAR_BUTTONS && (
        <Menu button={{ icon: Ellipsis, label: t.moreActions }}>
          {renderPluginParts(views.slice(TOOLBAR_BUTTONS), Group, target)}
        </Menu>
      )}
    </div>
  );
}

export function ActionGroups(target: ActionTarget) {
  return <>{renderPluginParts(useViewsWithActions(), Group, target)}</>;
}

function GroupMenu(props: ActionTarget & { view: PluginView }) {
  const { icon, label } = props.view.actions!;
  return (
    <Menu button={{ icon: getPluginIcon(icon), label, children: label }}>
      <Group {...props} />
    </Menu>
  );
}

function Group({ view, thread }: ActionTarget & { view: PluginView }) {
  const { plugins } = useUser();
  const { label, actions } = view.actions!;
  return (
    <div role="group" aria-label={label}>
      <small class="clip" aria-hidden>{label}</small>
      {actions.map((action) => (
        <MenuItem
          key={action.id}
          icon={getPluginIcon(action.icon)}
          label={action.label}
          onSelect={() => plugins.execute(view, action.id, thread.thread_id)}
        />
      ))}
    </div>
  );
}
