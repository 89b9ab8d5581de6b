import { KIB } from "../../../../lib/units.ts";
import { getResultLimit } from "../../../../protocol/call.ts";
import type { CallReply } from "../../../../protocol/ipc/decode_message.ts";
import { MAX_FRAME_BYTES } from "../../../../protocol/limits.ts";
import type { InFlightCall } from "../../in_flight_call.ts";
import { readPluginError, readText } from "../../plugin_error.ts";
import type { RuntimeOptions } from "../../plugin_runtime.ts";
import { parseContentResult } from "./registration_parser.ts";

const decoder = new TextDecoder();

/** Completes or fails `call` with a sandbox's untrusted `reply`, and enforces the size limit of its result. */
export function settleCall(call: InFlightCall, reply: CallReply, { spec, dispatcher }: RuntimeOptions): void {
  const { body } = reply;
  const isContent = reply.type === "result" && reply.isContent && call.target.kind === "tool";
  const limit = isContent ? MAX_FRAME_BYTES : getResultLimit(call.target, spec.limits);
  const kind = reply.type === "failure" ? reply.kind : body.length > limit ? "result_too_large" : "ok";
  if (isContent) dispatcher.completeCall(call, "", parseContentResult(body));
  else if (kind === "ok") dispatcher.completeCall(call, decoder.decode(body));
  else if (kind === "failed") dispatcher.failCall(call, { kind }, readPluginError(body, spec));
  else if (kind === "result_too_large") dispatcher.failCall(call, { kind, limitKib: limit / KIB });
  else if (kind === "public" || kind === "schema" || kind === "not_json") {
    const message = readText(body, spec);
    dispatcher.failCall(call, { kind, message }, { error: message });
  } else dispatcher.failCall(call, { kind });
}
