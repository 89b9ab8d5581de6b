import type { Config } from "../../launcher/config/load_config.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { ScheduleListing, WebhookListing } from "../../protocol/http/triggers.ts";

/** Returns lines that say how to call the schedules and webhooks of the `dev` server at `url`. */
export async function describeTriggers({ auth, plugins }: Config, url: string): Promise<string[]> {
  if (plugins.every(({ permissions }) => permissions.triggers.length === 0)) return [];
  async function fetchOk(path: string, init: RequestInit): Promise<Response> {
    const response = await fetch(url + path, init);
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response;
  }
  try {
    const body = JSON.stringify({ username: "admin", password: auth.firstAdminPassword });
    const login = await fetchOk("/api/auth/login", { method: "POST", body });
    await login.body?.cancel();
    const cookie = login.headers.getSetCookie().map((header) => header.split(";")[0]).join("; ");
    const readJson = async (path: string) => (await fetchOk(path, { headers: { cookie } })).json();
    const webhooks: WebhookListing[] = await readJson("/api/webhooks");
    const schedules: ScheduleListing[] = await readJson("/api/admin/schedules");
    return [
      ...webhooks.map((webhook) => `Webhook ${webhook.name}: ${webhook.url}`),
      ...schedules.map(({ plugin, name, next_run_at }) =>
        `Schedule ${name}: next run at ${next_run_at}. To run it now, POST with the token to ` +
        `${url}/api/admin/schedules/${plugin}/${name}/run`
      ),
    ];
  } catch (error) {
    return [`Cannot list the schedules and webhooks: ${getErrorMessage(error)}`];
  }
}
