/** When a run's content may be shown: only after every hook that could still reject or redact it. */
import type { Hook } from "../../sdk/types/middleware.ts";

const PENDING_HOOKS = {
  /** The message that starts a run, and the title that is derived from it. */
  userMessage: ["beforeAgent", "beforeModel"],
  /** A tool's result, as the tool round yields it. */
  toolResult: ["beforeModel", "afterModel"],
  /** The messages that `beforeModel` returned. */
  modelInput: ["afterModel"],
  /** Text from the provider: deltas, and error messages, which may quote the conversation. */
  providerText: ["wrapModelCall", "afterModel", "afterAgent"],
  /** The transcript, before the run ends. Content in the stages above, except `providerText`, is shown through it. */
  transcript: ["afterAgent"],
} satisfies Record<string, Hook[]>;

export function isWithheld(stage: keyof typeof PENDING_HOOKS, hasHook: (hook: Hook) => boolean): boolean {
  return PENDING_HOOKS[stage].some(hasHook);
}
