import { LogOut } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { truncateCodePoints } from "../../../../lib/text/length.ts";
import { Screen } from "../../shell/screen.tsx";
import { useApp, useText } from "../../state/app.ts";
import { LANGUAGE_NAMES } from "../../state/preferences.ts";
import { useUser } from "../../state/user.ts";
import { Button } from "../../ui/button.tsx";
import { ErrorNotice } from "../../ui/feedback.tsx";
import { Choice } from "../../ui/form.tsx";
import { useTask } from "../../ui/tasks.ts";
import { Grants } from "./grants.tsx";
import { McpSetup } from "./mcp_setup.tsx";
import { OwnUsageSummary } from "./own_usage.tsx";
import { PasswordForm } from "./password.tsx";
import { Tokens } from "./tokens.tsx";

export function AccountScreen() {
  const t = useText();
  const { session, router, preferences: { locale, theme } } = useApp();
  const { me } = useUser();
  // A password change revokes tokens and grants, so it reloads their lists.
  const [passwordVersion, setPasswordVersion] = useState(0);
  const signingOut = useTask(async () => {
    await session.signOut();
    router.navigate("/login");
  });

  return (
    <Screen title={t.account}>
      <div class="scroll">
        <div class="page stack">
          <div class="profile row">
            <span class="avatar large" data-initial={truncateCodePoints(me.username, 1)} aria-hidden />
            <div>
              <h2 class="clip">{me.username}</h2>
              <small>{me.is_admin ? t.administrator : t.member}</small>
            </div>
            <Button icon={LogOut} onClick={() => signingOut.run()}>{t.signOut}</Button>
          </div>
          <ErrorNotice error={signingOut.error} takesFocus />
          <Section title={t.appearance} text={t.appearanceText}>
            <div class="columns">
              <Choice
                label={t.language}
                value={locale.value}
                options={{ "": t.automatic, ...LANGUAGE_NAMES }}
                onChoose={(value) => locale.value = value}
              />
              <Choice
                label={t.theme}
                value={theme.value}
                options={{ "": t.automatic, light: t.light, dark: t.dark }}
                onChoose={(value) => theme.value = value}
              />
            </div>
          </Section>
          <Section title={t.admin.usage.title} text={t.admin.usage.ownText}>
            <OwnUsageSummary />
          </Section>
          <Section title={t.apiTokens} text={t.apiTokensText}>
            <Tokens key={passwordVersion} />
          </Section>
          <Section title={t.mcpClients} text={t.mcpClientsText}>
            <Grants key={passwordVersion} />
            <McpSetup />
          </Section>
          {me.has_password && (
            <Section title={t.password} text={t.passwordText}>
              <PasswordForm onChanged={() => setPasswordVersion(passwordVersion + 1)} />
            </Section>
          )}
        </div>
      </div>
    </Screen>
  );
}

function Section({ title, text, children }: { title: string; text: string; children: ComponentChildren }) {
  return (
    <section class="card stack">
      <div>
        <h2>{title}</h2>
        <small>{text}</small>
      </div>
      {children}
    </section>
  );
}
