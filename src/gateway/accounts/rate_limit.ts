/** Rate limits on failed password attempts. */
import { isIPv6 } from "node:net";
import { AccountError } from "../../protocol/http/account_errors.ts";
import { type Bucket, consumeAttempt, refundAttempt, WINDOW_MS } from "../../storage/accounts/attempts.ts";
import type { User } from "../../storage/accounts/users.ts";
import type { Database } from "../../storage/database.ts";

const MAX_FAILURES_PER_CLIENT_AND_ACCOUNT = 10;
const MAX_FAILURES_PER_CLIENT = 50;
const MAX_FAILURES_PER_ACCOUNT = 100;

/** An IPv6 /64 is assigned to one subscriber, so it counts as one client. */
export function getClientNetwork(address: string): string {
  if (!isIPv6(address)) return address;
  const canonical = new URL(`http://[${address.split("%")[0]}]`).hostname.slice(1, -1);
  const [head = [], tail = []] = canonical.split("::").map((part) => part.split(":").filter(Boolean));
  return [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail].slice(0, 4).join(":");
}

/** Failures count against one state of an account, so that creating, resetting or enabling it ends a lockout. */
export function getAccountKey(name: string, user: User | undefined): string {
  return JSON.stringify([name, user?.passwordHash, user?.disabled]);
}

/**
 * For an unknown device. One address cannot exhaust an account's limit, and the limit bounds many addresses. For one
 * window after `passwordChangedAt` the client's limit does not apply, because it may count failures from before.
 */
export function getAnonymousRateLimitBuckets(
  account: string,
  address: string,
  passwordChangedAt?: number | null,
): Bucket[] {
  const client = getClientNetwork(address);
  const isPasswordNew = Date.now() < (passwordChangedAt ?? -Infinity) + WINDOW_MS;
  return [
    ...isPasswordNew ? [] : [{ name: `client ${client}`, size: MAX_FAILURES_PER_CLIENT }],
    { name: `account ${account}`, size: MAX_FAILURES_PER_ACCOUNT },
    { name: `guesser ${client} ${account}`, size: MAX_FAILURES_PER_CLIENT_AND_ACCOUNT },
  ];
}

/** For a client that has authenticated as the account before. No anonymous attempt counts toward this bucket. */
export function getKnownDeviceRateLimitBuckets(deviceId: string): Bucket[] {
  return [{ name: `owner ${deviceId}`, size: MAX_FAILURES_PER_CLIENT_AND_ACCOUNT }];
}

/**
 * Runs `checkPassword`, or throws a 429. The attempt is counted first, so that concurrent attempts cannot exceed the
 * limit, and is refunded unless the password was wrong.
 */
export async function runRateLimited(
  db: Database,
  buckets: Bucket[],
  checkPassword: () => Promise<boolean>,
): Promise<boolean> {
  const waitSeconds = Math.ceil(await consumeAttempt(db, buckets) / 1000);
  if (waitSeconds > 0) throw new AccountError("too_many_attempts", waitSeconds);
  let isCorrect: boolean | undefined;
  try {
    return isCorrect = await checkPassword();
  } finally {
    if (isCorrect !== false) await refundAttempt(db, buckets);
  }
}
