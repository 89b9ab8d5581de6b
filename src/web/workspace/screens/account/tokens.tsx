import { useState } from "preact/hooks";
import type { CreatedToken, TokenListing, TokenPolicyListing } from "../../../../protocol/http/accounts.ts";
import { useApp, useText } from "../../state/app.ts";
import { Button } from "../../ui/button.tsx";
import { CodeBlock } from "../../ui/code_block.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { ErrorNotice, Notice } from "../../ui/feedback.tsx";
import { Choice, Field, Form } from "../../ui/form.tsx";
import { useFormats } from "../../ui/formats.ts";
import { useLoaded } from "../../ui/tasks.ts";
import { McpSetup } from "./mcp_setup.tsx";
import { RevocableRow } from "./revocable_row.tsx";

const ROUTE = "/api/auth/tokens";
const EXPIRY_DAYS = [30, 90, 365];

export function Tokens() {
  const t = useText();
  const { gateway } = useApp();
  const tokens = useLoaded(() => gateway.get<TokenListing[]>(ROUTE));
  const maxDays = useLoaded(() => gateway.get<TokenPolicyListing>("/api/auth/token-policy")).value?.max_days;
  const expiryDays = maxDays ? [...EXPIRY_DAYS.filter((days) => days < maxDays), maxDays] : EXPIRY_DAYS;
  const expiryOptions = Object.fromEntries(expiryDays.map((days) => [days, t.inDays(days)]));
  const [created, setCreated] = useState<CreatedToken | null>(null);

  async function createToken({ name, days }: Record<"name" | "days", string>, form: HTMLFormElement) {
    setCreated(
      await gateway.post<CreatedToken>(ROUTE, { name, expires_in_days: days ? Number(days) : null }),
    );
    form.reset();
    await tokens.reload();
  }

  async function revokeToken(id: string) {
    await gateway.send("DELETE", `${ROUTE}/${encodeURIComponent(id)}`);
    await tokens.reload();
  }

  return (
    <>
      <ErrorNotice error={tokens.error} onRetry={tokens.reload} />
      <TokenList tokens={tokens.value} onRevoke={revokeToken} />
      <Form submitLabel={t.createToken} onSubmit={createToken}>
        <div class="columns">
          <Field label={t.tokenName} name="name" autoComplete="off" placeholder={t.tokenNameExample} />
          <Choice
            label={t.expiry}
            name="days"
            options={maxDays ? expiryOptions : { ...expiryOptions, "": t.never }}
          />
        </div>
      </Form>
      {created && (
        <Dialog title={t.tokenCreated} isWide onClose={() => setCreated(null)}>
          <Notice tone="warning">{t.tokenCreatedText}</Notice>
          <CodeBlock caption={created.name} text={created.token} />
          <McpSetup token={created.token} />
          <div class="form-actions">
            <Button kind="primary" onClick={() => setCreated(null)}>{t.done}</Button>
          </div>
        </Dialog>
      )}
    </>
  );
}

export function TokenList(
  { tokens, onRevoke }: { tokens?: TokenListing[]; onRevoke(id: string): Promise<void> },
) {
  if (!tokens?.length) return null;
  return (
    <ul class="rows tokens">
      {tokens.map((token) => <TokenRow key={token.id} token={token} onRevoke={() => onRevoke(token.id)} />)}
    </ul>
  );
}

function TokenRow({ token, onRevoke }: { token: TokenListing; onRevoke(): Promise<void> }) {
  const t = useText();
  const { formatDate } = useFormats();
  const expiresAt = token.expires_at;
  const expiry = expiresAt
    ? (Date.parse(expiresAt) < Date.now() ? t.expiredOn : t.expiresOn)(formatDate(expiresAt))
    : t.neverExpires;
  return (
    <RevocableRow
      name={token.name}
      details={[t.createdOn(formatDate(token.created_at)), expiry, token.pre_approved && t.preApproved]}
      confirmation={{ title: t.revokeToken, text: t.revokeTokenText(token.name) }}
      onRevoke={onRevoke}
    />
  );
}
