import { ALLOWED_PROBE_URL, BLOCKED_PROBE_URL } from "../../protocol/http/iframe_tickets.ts";

const PROBE_COUNT = 3;

/**
 * A request that `Connection-Allowlist` blocks fails with the same error as one that fails on the network. So each
 * probe is paired with a control request for the same path, and this rejects if a control request fails.
 */
export async function isAllowlistEnforced(): Promise<boolean> {
  const sendRequest = (url: string) => fetch(url, { mode: "no-cors" });
  const results = await Promise.all(Array.from({ length: PROBE_COUNT }, async () => {
    const isBlocked = sendRequest(BLOCKED_PROBE_URL).then(() => false, () => true);
    await sendRequest(ALLOWED_PROBE_URL);
    return await isBlocked;
  }));
  return results.every(Boolean);
}
