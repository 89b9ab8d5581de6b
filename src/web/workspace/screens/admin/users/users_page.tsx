import { Ban, CircleCheck, Ellipsis, KeyRound, Link2, Tags, Trash2, UserPlus } from "lucide-preact";
import { useState } from "preact/hooks";
import { foldCase } from "../../../../../lib/text/case.ts";
import { ADMIN_ROLE } from "../../../../../protocol/access/policy.ts";
import type { UserListing, UsersListing } from "../../../../../protocol/http/accounts.ts";
import { useApp, useText } from "../../../state/app.ts";
import { useUser } from "../../../state/user.ts";
import { Button } from "../../../ui/button.tsx";
import { ErrorNotice, Pending } from "../../../ui/feedback.tsx";
import { useFormats } from "../../../ui/formats.ts";
import { Menu, MenuItem } from "../../../ui/menu.tsx";
import { useLoaded, useTask } from "../../../ui/tasks.ts";
import { REMOVED_USERS_ROUTE, USERS_ROUTE } from "./routes.ts";
import { type DialogState, type UserAction, UserDialog } from "./user_dialogs.tsx";

const PAGE_SIZE = 100;

const listRoles = (user: UserListing) => [...new Set([...user.granted_roles, ...user.provider_roles])];

export function UsersPage() {
  const t = useText();
  const { gateway, session } = useApp();
  const { me } = useUser();
  const { value: listing, error, reload } = useLoaded(() => gateway.get<UsersListing>(USERS_ROUTE));
  const [query, setQuery] = useState("");
  const [shownCount, setShownCount] = useState(PAGE_SIZE);
  const [dialog, setDialog] = useState<DialogState | null>(null);
  if (!listing) return <Pending error={error} onRetry={reload} />;

  async function completeChange(next: DialogState | null) {
    setDialog(next);
    const isOwnAccount = dialog && "user" in dialog && dialog.user.user_id === me.user_id;
    await (isOwnAccount ? session.refreshSession().then(() => reload()) : reload());
  }

  const matches = listing.items.filter((user) =>
    [user.username, ...listRoles(user)].some((text) => foldCase(text).includes(foldCase(query.trim())))
  );
  return (
    <>
      <div class="row user-search">
        <div class="field">
          <input
            type="search"
            aria-label={t.users.search}
            placeholder={t.users.search}
            onInput={(event) => setQuery(event.currentTarget.value)}
          />
        </div>
        {listing.password_login && (
          <Button
            kind="primary"
            icon={UserPlus}
            onClick={() => setDialog({ kind: "invite" })}
          >
            {t.users.invite}
          </Button>
        )}
      </div>
      <ErrorNotice error={error} onRetry={reload} />
      {matches.length === 0
        ? <p class="muted" role="status">{t.users.noMatches}</p>
        : (
          <ul class="card rows users" aria-label={t.users.title}>
            {matches.slice(0, shownCount).map((user) => (
              <UserRow
                key={user.user_id}
                user={user}
                hasPasswordLogin={listing.password_login}
                onAction={(kind) => setDialog({ kind, user })}
              />
            ))}
          </ul>
        )}
      {matches.length > shownCount && (
        <Button onClick={() => setShownCount(shownCount + PAGE_SIZE)}>{t.showMore}</Button>
      )}
      {listing.removed.length > 0 && <RemovedUsers users={listing.removed} onChanged={reload} />}
      {dialog && (
        <UserDialog
          key={dialog.kind}
          state={dialog}
          knownRoles={listing.roles}
          onChanged={completeChange}
          onClose={() => setDialog(null)}
        />
      )}
    </>
  );
}

function UserRow(
  { user, hasPasswordLogin, onAction }: {
    user: UserListing;
    hasPasswordLogin: boolean;
    onAction(action: UserAction): void;
  },
) {
  const t = useText();
  const { formatDate } = useFormats();
  const isOwnAccount = useUser().me.user_id === user.user_id;
  // A reset would sign the admin out before they could copy their own link.
  const canReset = hasPasswordLogin && user.sign_in !== "oidc" && !user.disabled && !isOwnAccount;
  const lastSignIn = user.signed_in_at
    ? t.users.lastSignIn(formatDate(user.signed_in_at))
    : t.users.neverSignedIn;
  return (
    <li class="row">
      <div>
        <div class="user-name">
          <strong>{user.username}</strong>
          {isOwnAccount && <small>{t.users.self}</small>}
          {user.disabled && <span class="badge danger">{t.users.disabled}</span>}
          {listRoles(user).map((role) => (
            <span key={role} class={role === ADMIN_ROLE ? "badge good" : "badge"}>{role}</span>
          ))}
        </div>
        <small>{t.users.signInMethods[user.sign_in]} · {lastSignIn}</small>
      </div>
      <Menu button={{ icon: Ellipsis, label: t.actionsFor(user.username) }}>
        <MenuItem icon={Tags} label={t.users.editRoles} onSelect={() => onAction("roles")} />
        <MenuItem icon={KeyRound} label={t.apiTokens} onSelect={() => onAction("tokens")} />
        {canReset && <MenuItem icon={Link2} label={t.users.reset} onSelect={() => onAction("reset")} />}
        {user.disabled
          ? <MenuItem icon={CircleCheck} label={t.users.enable} onSelect={() => onAction("enable")} />
          : <MenuItem icon={Ban} label={t.users.disable} onSelect={() => onAction("disable")} />}
        <MenuItem icon={Trash2} label={t.users.remove} onSelect={() => onAction("remove")} />
      </Menu>
    </li>
  );
}

function RemovedUsers({ users, onChanged }: { users: UsersListing["removed"]; onChanged(): Promise<void> }) {
  const t = useText().users;
  const { gateway } = useApp();
  const { formatDate } = useFormats();
  const allowing = useTask(async (userId: string) => {
    await gateway.send("DELETE", `${REMOVED_USERS_ROUTE}/${userId}`);
    await onChanged();
  });
  return (
    <section class="card stack">
      <div>
        <h2>{t.removed}</h2>
        <small>{t.removedText}</small>
      </div>
      <ul class="rows tokens">
        {users.map(({ user_id, username, removed_at }) => (
          <li key={user_id} class="row">
            <div>
              <strong>{username}</strong>
              <small>{t.removedOn(formatDate(removed_at))}</small>
            </div>
            <Button class="small" label={`${t.allow} ${username}`} onClick={() => allowing.run(user_id)}>
              {t.allow}
            </Button>
          </li>
        ))}
      </ul>
      <ErrorNotice error={allowing.error} takesFocus />
    </section>
  );
}
