/** The outcomes of a run that no error or hook ended, but that has no complete answer. */
import type { RunEndReason, RunResult } from "../../protocol/http/threads.ts";
import { RunEndError } from "./types.ts";

export class RunLimitError extends RunEndError {
  constructor(reason: RunEndReason, detail: string) {
    super("stopped", detail, reason);
  }
}

export const EMPTY_ANSWER_RESULT: RunResult = {
  status: "completed",
  reason: "empty_answer",
  detail: "The model returned an empty answer. Try again, or choose another model.",
};
