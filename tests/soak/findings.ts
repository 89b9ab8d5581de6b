/** The failures of a soak, by kind. */
export const INCORRECT_REPLY = "incorrect or misrouted replies";
export const CROSSED_CREDENTIAL = "requests with a wrong credential";
export const REPEATED_OCCURRENCE = "occurrences run twice";
export const SURVIVING_PROCESS = "processes that outlived the server";
export const MISSING_COVERAGE = "features that were not exercised";
export const LOST_WRITE = "lost acknowledged writes";
export const UNEXPECTED_ERROR = "errors without an injected fault";
export const TIMEOUT = "request timeouts";
export const RESOURCE_GROWTH = "growing resources";

const MAX_PRINTED = 3;
/** Longer than the default deadline of a call. */
const TIMEOUT_SECONDS = 40;

/** A request that was refused or failed, as opposed to one that was answered wrongly. */
export class RequestFailedError extends Error {}

export class RequestTimeoutError extends Error {}

export function withTimeout(work) {
  const { promise, reject } = Promise.withResolvers();
  const timer = setTimeout(
    () => reject(new RequestTimeoutError(`${TIMEOUT_SECONDS} s passed`)),
    TIMEOUT_SECONDS * 1000,
  );
  return Promise.race([work, promise]).finally(() => clearTimeout(timer));
}

/** The body of a reply that must be a 200. */
export async function readOkBody(request) {
  const { status, body } = await request;
  if (status !== 200) throw new RequestFailedError(`${status} ${JSON.stringify(body)}`);
  return body;
}

export function createFindings() {
  const found = {
    [INCORRECT_REPLY]: [],
    [CROSSED_CREDENTIAL]: [],
    [REPEATED_OCCURRENCE]: [],
    [SURVIVING_PROCESS]: [],
    [MISSING_COVERAGE]: [],
    [LOST_WRITE]: [],
    [UNEXPECTED_ERROR]: [],
    [TIMEOUT]: [],
    [RESOURCE_GROWTH]: [],
  };
  return {
    add: (kind, text) => found[kind].push(`${new Date().toISOString()} ${text.slice(0, 600)}`),
    isClean: () => Object.values(found).every((texts) => texts.length === 0),
    print() {
      for (const [kind, texts] of Object.entries(found)) {
        console.log(`${texts.length} ${kind}`);
        for (const text of texts.slice(0, MAX_PRINTED)) console.log(`    ${text}`);
      }
    },
  };
}
