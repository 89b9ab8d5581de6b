import { readLimitedText } from "../../lib/async/read_limited.ts";
import { isObject, toNumber } from "../../lib/json/parse.ts";
import { KIB } from "../../lib/units.ts";

const MAX_RESPONSE_BYTES = 256 * KIB;
/** About 68 years, so that the expiry is a valid date and fits a database column. */
const MAX_LIFETIME_SECONDS = 2 ** 31;

function parseBody(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Bounds a token endpoint's response, and reduces it to the fields of RFC 6749 that Bulkhead uses. Providers deviate
 * from it: GitHub reports an error with status 200, and Slack's `token_type` is `bot`. An ID token is dropped, since
 * it authenticates nobody here and cannot be validated without the issuer.
 */
export async function normalizeTokenResponse(response: Response): Promise<Response> {
  const body = parseBody(await readLimitedText(response, MAX_RESPONSE_BYTES));
  if (!isObject(body)) {
    throw new Error(`the token endpoint answered ${response.status} without a JSON object`);
  }
  const { access_token, refresh_token, expires_in, error, error_description } = body;
  if (!response.ok || access_token === undefined) {
    return Response.json({ error, error_description }, { status: response.ok ? 400 : response.status });
  }
  const lifetimeSeconds = toNumber(expires_in);
  return Response.json({
    access_token,
    token_type: "bearer",
    refresh_token: refresh_token || undefined,
    expires_in: lifetimeSeconds > 0 ? Math.min(lifetimeSeconds, MAX_LIFETIME_SECONDS) : undefined,
  });
}
