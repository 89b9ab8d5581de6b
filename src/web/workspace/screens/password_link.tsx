/** The page of an invitation or reset link. It ignores the current login, which may be another user's. */
import { useApp, useText } from "../state/app.ts";
import { hasStatus } from "../state/gateway.ts";
import { NEW_CHAT_PATH } from "../state/router.ts";
import { Link } from "../ui/button.tsx";
import { Busy, ErrorNotice } from "../ui/feedback.tsx";
import { Form } from "../ui/form.tsx";
import { useLoaded } from "../ui/tasks.ts";
import { getConfirmedPassword, NewPasswordFields } from "./account/password.tsx";
import { Panel, useLinkToken } from "./entry.tsx";

export function PasswordLinkScreen() {
  const token = useLinkToken() ?? "";
  return <PasswordLinkForm key={token} token={token} />;
}

function PasswordLinkForm({ token }: { token: string }) {
  const t = useText();
  const { gateway, session, router } = useApp();
  const link = useLoaded(() => gateway.post<{ username: string }>("/api/auth/link/check", { token }), {
    isConstant: true,
  });

  async function savePassword(fields: Record<"password" | "confirmation", string>) {
    await session.signIn("link", { token, password: getConfirmedPassword(fields, t) });
    router.navigate(NEW_CHAT_PATH, { replace: true });
  }

  if (link.error) {
    return (
      <Panel title={t.linkUnusable} text={t.tagline}>
        <ErrorNotice error={link.error} onRetry={hasStatus(link.error, 403) ? undefined : link.reload} />
        <Link to="/login" class="button primary">{t.goToSignIn}</Link>
      </Panel>
    );
  }
  if (!link.value) {
    return (
      <Panel title={t.choosePassword} text={t.checkingLink}>
        <Busy />
      </Panel>
    );
  }
  const { username } = link.value;
  return (
    <Panel key={username} title={t.choosePassword} text={t.choosePasswordText(username)}>
      <Form submitLabel={t.savePassword} onSubmit={savePassword}>
        <NewPasswordFields label={t.newPassword} />
        {/* For password managers. */}
        <input hidden readOnly autoComplete="username" value={username} />
      </Form>
    </Panel>
  );
}
