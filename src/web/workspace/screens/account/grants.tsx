import type { GrantListing } from "../../../../protocol/http/oauth.ts";
import { useApp, useText } from "../../state/app.ts";
import { ErrorNotice } from "../../ui/feedback.tsx";
import { useFormats } from "../../ui/formats.ts";
import { useLoaded } from "../../ui/tasks.ts";
import { RevocableRow } from "./revocable_row.tsx";

const ROUTE = "/api/oauth/grants";

/** The MCP clients that the user has authorized. */
export function Grants() {
  const t = useText();
  const { gateway } = useApp();
  const { formatDate } = useFormats();
  const grants = useLoaded(() => gateway.get<GrantListing[]>(ROUTE));

  async function revokeGrant(id: string) {
    await gateway.send("DELETE", `${ROUTE}/${id}`);
    await grants.reload();
  }

  return (
    <>
      <ErrorNotice error={grants.error} onRetry={grants.reload} />
      {Boolean(grants.value?.length) && (
        <ul class="rows tokens" aria-label={t.authorizedClients}>
          {grants.value!.map((grant) => (
            <RevocableRow
              key={grant.id}
              name={grant.client_name}
              details={[
                grant.redirect_host,
                grant.agent && t.grantAgent(grant.agent),
                t.createdOn(formatDate(grant.created_at)),
                t.grantRefreshedOn(formatDate(grant.refreshed_at)),
              ]}
              confirmation={{ title: t.revokeGrant, text: t.revokeGrantText(grant.client_name) }}
              onRevoke={() => revokeGrant(grant.id)}
            />
          ))}
        </ul>
      )}
    </>
  );
}
