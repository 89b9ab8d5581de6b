import type { CreatedLink, TokenListing, UserListing } from "../../../../../protocol/http/accounts.ts";
import { useApp, useText } from "../../../state/app.ts";
import { Button } from "../../../ui/button.tsx";
import { CodeBlock } from "../../../ui/code_block.tsx";
import { Dialog, FormDialog } from "../../../ui/dialog.tsx";
import { ErrorNotice, Notice, Pending } from "../../../ui/feedback.tsx";
import { Checkbox, Field } from "../../../ui/form.tsx";
import { useFormats } from "../../../ui/formats.ts";
import { useLoaded } from "../../../ui/tasks.ts";
import { TokenList } from "../../account/tokens.tsx";
import { readRoles, RoleFields } from "./role_fields.tsx";
import { getUserRoute, USERS_ROUTE } from "./routes.ts";

export type UserAction = "roles" | "tokens" | "reset" | "disable" | "enable" | "remove";

type LinkState = { kind: "link"; username: string; link: CreatedLink };
export type DialogState = { kind: "invite" } | { kind: UserAction; user: UserListing } | LinkState;

interface UserDialogProps {
  state: DialogState;
  knownRoles: string[];
  /** Called after a change, with the dialog to show next. */
  onChanged(next: DialogState | null): Promise<void>;
  onClose(): void;
}

export function UserDialog({ state, knownRoles, onChanged, onClose }: UserDialogProps) {
  const t = useText();
  const { gateway } = useApp();
  if (state.kind === "link") return <LinkDialog {...state} onClose={onClose} />;

  async function createLink(username: string, route: string, body: object) {
    await onChanged({ kind: "link", username, link: await gateway.post<CreatedLink>(route, body) });
  }

  if (state.kind === "invite") {
    return (
      <FormDialog<"username">
        title={t.users.invite}
        submitLabel={t.users.createLink}
        onSubmit={({ username }, form) =>
          createLink(username.trim(), USERS_ROUTE, { username, roles: readRoles(form) })}
        onCancel={onClose}
      >
        <Field label={t.username} name="username" autoComplete="off" />
        <RoleFields knownRoles={knownRoles} />
      </FormDialog>
    );
  }

  const { kind, user: { username, granted_roles: grantedRoles, provider_roles: providerRoles } } = state;
  const route = getUserRoute(username);

  /** Sends only the differences, so that another admin's concurrent change is kept. */
  async function saveRoles(_fields: unknown, form: HTMLFormElement) {
    const roles = readRoles(form);
    await gateway.post(`${route}/roles`, {
      grant: roles.filter((role) => !grantedRoles.includes(role)),
      revoke: grantedRoles.filter((role) => !roles.includes(role)),
    });
    await onChanged(null);
  }

  async function changeState() {
    if (kind === "remove") await gateway.send("DELETE", route);
    else await gateway.send("PATCH", route, { disabled: kind === "disable" });
    await onChanged(null);
  }

  switch (kind) {
    case "tokens":
      return <TokensDialog username={username} onClose={onClose} />;
    case "roles":
      return (
        <FormDialog
          title={t.users.rolesTitle(username)}
          submitLabel={t.save}
          onSubmit={saveRoles}
          onCancel={onClose}
        >
          {providerRoles.length > 0 && <Notice tone="info">{t.users.providerRoles(providerRoles)}</Notice>}
          <RoleFields knownRoles={knownRoles} grantedRoles={grantedRoles} />
        </FormDialog>
      );
    case "reset":
      return (
        <FormDialog<"keep_tokens">
          title={t.users.resetTitle(username)}
          submitLabel={t.users.reset}
          isDestructive
          onSubmit={(fields) =>
            createLink(username, `${route}/reset`, { keep_tokens: Boolean(fields.keep_tokens) })}
          onCancel={onClose}
        >
          <p>{t.users.resetText}</p>
          <Checkbox label={t.keepTokens} name="keep_tokens" />
        </FormDialog>
      );
    default:
      return (
        <FormDialog
          title={t.users[`${kind}Title`](username)}
          submitLabel={t.users[kind]}
          isDestructive={kind !== "enable"}
          onSubmit={changeState}
          onCancel={onClose}
        >
          <p>{t.users[`${kind}Text`]}</p>
        </FormDialog>
      );
  }
}

function LinkDialog({ username, link, onClose }: LinkState & { onClose(): void }) {
  const t = useText();
  const { formatDateTime } = useFormats();
  return (
    <Dialog title={t.users.linkTitle(username)} isWide onClose={onClose}>
      <Notice tone="warning">{t.users.linkText(formatDateTime(link.expires_at))}</Notice>
      <CodeBlock caption={t.users.link} text={link.url} />
      <div class="form-actions">
        <Button kind="primary" onClick={onClose}>{t.done}</Button>
      </div>
    </Dialog>
  );
}

function TokensDialog({ username, onClose }: { username: string; onClose(): void }) {
  const t = useText().users;
  const { gateway } = useApp();
  const route = `${getUserRoute(username)}/tokens`;
  const { value: tokens, error, reload } = useLoaded(() => gateway.get<TokenListing[]>(route));

  async function revokeToken(id: string) {
    await gateway.send("DELETE", `${route}/${id}`);
    await reload();
  }

  return (
    <Dialog title={t.tokensTitle(username)} isWide onClose={onClose}>
      {tokens ? <ErrorNotice error={error} onRetry={reload} /> : <Pending error={error} onRetry={reload} />}
      {tokens?.length === 0 && <p class="muted">{t.noTokens}</p>}
      <TokenList tokens={tokens} onRevoke={revokeToken} />
    </Dialog>
  );
}
