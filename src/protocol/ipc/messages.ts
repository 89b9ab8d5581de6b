/** The frames between the gateway and a sandbox. */
import { MIB } from "../../lib/units.ts";
import type { HostMode } from "../../sdk/types/plugin_api.ts";
import type { CallTarget } from "../call.ts";
import type { PluginSpec, RegistrationGrant } from "../deployment.ts";

export const ToSandbox = {
  /** Body: a `LoadRequest`. */
  load: 1,
  /** Id: the call. Head: a `CallHead`. Body: its input. */
  call: 2,
  /** Id: the call. Head: `timeout` or `cancelled`. */
  abort: 3,
  ping: 4,
  /** Id: the request. Head: empty, or a `RequestErrorKind`. Body: the answer, or the error's message. */
  answer: 5,
  shutdown: 6,
} as const;

export const ToGateway = {
  /** Head: the one-time secret. */
  hello: 11,
  /** Body: a `Registration`. The files of its manifests follow, in order, if the `LoadRequest` asked for them. */
  loaded: 12,
  /** Body: one file. */
  asset: 13,
  /** Body: the error's message and its stack, with a NUL between. */
  loadFailed: 14,
  /** Id: the call. Head: empty, `CONTENT_RESULT_HEAD` or the kind of `CallFailure`. Body: the result, a public message, or as for `loadFailed`. */
  result: 15,
  /** Id: the request. Head: `<call id> <operation> <user|shared>`. Body: see `store_messages.ts`. */
  store: 16,
  /** Id: the request. Head: the call's id. Body: the argument of `next`. */
  next: 17,
  /** Head: empty while a call runs, and otherwise whether a timer is pending. */
  pong: 18,
  /** Body: a `Registration` of what was added after `install`. */
  registered: 19,
  /** The shutdown callbacks have settled. */
  stopped: 20,
  /** The plugin called `registerMiddleware` without the grant, during or after `install`. */
  middlewareDenied: 22,
  /** Id: the request. Head: `<call id> <operation>`. Body: see `file_messages.ts`. */
  file: 28,
} as const;

/**
 * The only frame between the gateway and a sandbox's watchdog. The request's id is the expected call cursor, and its
 * head the new one. The answer's id is the cursor's previous value.
 */
export const RECALL_FRAME = 31;

/** The secret with which a sandbox's watchdog connects. */
export const getWatchdogSecret = (secret: string) => `${secret} watchdog`;

export type LoadRequest =
  & Pick<PluginSpec, "entries" | "config" | "dataDir" | "isolation">
  & { grants: RegistrationGrant[]; connections: string[]; cwd: string; mode: HostMode }
  & { timeoutSeconds: number; sendAssets: boolean; hasSharedStore: boolean };

export type CallHead = [
  kind: CallTarget["kind"],
  owner: string,
  name: string,
  threadId: string | null,
  userId: string,
  /** Sent only for actions, schedules and webhooks. */
  rights?: [isAdmin: boolean, isInternal: boolean, roles: readonly string[]],
];

export type RequestErrorKind = "refused" | "unavailable" | "public";

/**
 * With at most this many calls in a sandbox, the gateway writes immediately instead of batching. Each write wakes the
 * sandbox, so a burst of calls takes two: one for the first call, and one for the rest.
 */
export const MAX_UNBATCHED_CALLS = 1;

/** The head of a result that is a `ContentResult`. */
export const CONTENT_RESULT_HEAD = "content";

export const CALL_ENDED = "The call that this context belongs to has ended.";

export const SHARED_STORE_DENIED =
  "With isolation: per_user, sharedStore needs permissions: { shared_store: true } in the plugin's entry.";

/**
 * Store requests that a sandbox may have unanswered: it queues the next one while it has this many, or this
 * many bytes of them. The gateway kills one that does not.
 */
export const STORE_WINDOW = { requests: 512, bytes: 8 * MIB } as const;

/** An error's message or stack is truncated to this many characters. */
export const MAX_ERROR_LENGTH = 4096;
