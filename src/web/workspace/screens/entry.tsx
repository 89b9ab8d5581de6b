/** What a visitor sees before they are signed in. */
import { KeyRound } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { AuthStatus } from "../../../protocol/http/accounts.ts";
import { useDocumentTitle } from "../shell/screen.tsx";
import { useApp, useIsChinese, useText } from "../state/app.ts";
import { LANGUAGE_NAMES } from "../state/preferences.ts";
import { NEW_CHAT_PATH } from "../state/router.ts";
import { Button, Link } from "../ui/button.tsx";
import { ErrorNotice, Notice } from "../ui/feedback.tsx";
import { Field, Form } from "../ui/form.tsx";
import { Logo } from "../ui/icons.tsx";
import { getConfirmedPassword, NewPasswordFields } from "./account/password.tsx";

export function EntryScreen({ status, expired }: { status: AuthStatus; expired: boolean }) {
  const token = useLinkToken();
  if (status.needs_setup && token) return <Setup token={token} />;
  return (
    <SignIn
      status={status}
      expired={expired}
      isSetupLinkUsed={Boolean(token) && /\/setup\/?$/.test(location.pathname)}
    />
  );
}

export function UnknownPathScreen() {
  const t = useText();
  return (
    <Panel title={t.pageMissing} text={t.pageMissingText}>
      <Link to={NEW_CHAT_PATH} class="button primary">{t.startChat}</Link>
    </Panel>
  );
}

export function UnreachableScreen({ error }: { error: unknown }) {
  const t = useText();
  return (
    <Panel title={t.unreachable} text={t.unreachableText}>
      <ErrorNotice error={error} onRetry={useApp().session.refreshSession} />
    </Panel>
  );
}

/** The token is in the fragment, which no server or log sees. Pasting the link over its page changes only that. */
export function useLinkToken() {
  const readToken = () => new URLSearchParams(location.hash.slice(1)).get("token");
  const [token, setToken] = useState(readToken);
  useLayoutEffect(() => {
    const updateToken = () => setToken(readToken());
    addEventListener("hashchange", updateToken);
    return () => removeEventListener("hashchange", updateToken);
  }, []);
  return token;
}

function Setup({ token }: { token: string }) {
  const t = useText();
  const { session } = useApp();
  const createAccount = (fields: Record<"username" | "password" | "confirmation", string>) =>
    session.signIn("setup", {
      token,
      username: fields.username.trim(),
      password: getConfirmedPassword(fields, t),
    });
  return (
    <Panel title={t.setupTitle} text={t.setupText}>
      <Form submitLabel={t.createAccount} onSubmit={createAccount}>
        <Field label={t.username} name="username" autoComplete="username" />
        <NewPasswordFields label={t.password} />
      </Form>
    </Panel>
  );
}

function SignIn(
  { status, expired, isSetupLinkUsed }: { status: AuthStatus; expired: boolean; isSetupLinkUsed: boolean },
) {
  const t = useText();
  const { session, gateway, signInFailure: { value: failure } } = useApp();
  const signIn = ({ username, password }: Record<"username" | "password", string>) =>
    session.signIn("login", { username: username.trim(), password });

  const isCrossOrigin = new URL(gateway.getUrl("/")).origin !== location.origin;
  // The fragment of a set-up link is a secret, and `next` appears in a proxy's log.
  const fragment = isSetupLinkUsed ? "" : location.hash;
  const next = failure?.next ??
    (isCrossOrigin ? location.origin : "") + location.pathname + location.search + fragment;
  return (
    <Panel title={t.signInTitle} text={t.tagline}>
      {status.needs_setup && <Notice tone="info">{t.needsSetup}</Notice>}
      {isSetupLinkUsed && <Notice tone="warning">{t.setupLinkUsed}</Notice>}
      {failure && (
        <Notice tone="danger">
          {t.accountErrors[failure.code](0)}
          {failure.code === "sso_failed" && ` ${t.requestReference(failure.requestId)}`}
        </Notice>
      )}
      {expired && <Notice tone="warning">{t.sessionExpired}</Notice>}
      {status.oidc && (
        <a
          class={status.password_login ? "button plain" : "button primary"}
          href={gateway.getUrl(`/api/auth/oidc/login?${new URLSearchParams({ next })}`)}
        >
          <KeyRound />
          {t.singleSignOn}
        </a>
      )}
      {status.oidc && status.password_login && <small class="divider">{t.or}</small>}
      {status.password_login && (
        <Form submitLabel={t.signIn} onSubmit={signIn}>
          <Field label={t.username} name="username" autoComplete="username" />
          <Field label={t.password} name="password" type="password" autoComplete="current-password" />
        </Form>
      )}
      {status.password_login && <small>{t.forgotPassword}</small>}
    </Panel>
  );
}

export function Panel(
  { title, text, children }: { title: string; text: string; children: ComponentChildren },
) {
  const { locale } = useApp().preferences;
  const otherLocale = useIsChinese() ? "en-US" : "zh-CN";
  const ref = useRef<HTMLElement>(null);
  useDocumentTitle(title);
  useLayoutEffect(() => ref.current!.querySelector("input")?.focus(), []);
  return (
    <main ref={ref} class="entry">
      <Logo size={48} />
      <h1>{title}</h1>
      <p class="muted">{text}</p>
      <div class="card stack">{children}</div>
      <Button kind="quiet" class="small" lang={otherLocale} onClick={() => locale.value = otherLocale}>
        {LANGUAGE_NAMES[otherLocale]}
      </Button>
    </main>
  );
}
