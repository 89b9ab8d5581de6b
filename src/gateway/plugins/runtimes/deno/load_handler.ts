import { listRegistrationGrants } from "../../../../protocol/deployment.ts";
import { MIDDLEWARE_DENIED } from "../../../../protocol/guards.ts";
import type { SandboxMessage } from "../../../../protocol/ipc/decode_message.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import { LoadError, readPluginError } from "../../plugin_error.ts";
import type { LoadResult, RuntimeOptions } from "../../plugin_runtime.ts";
import { receiveRegistration } from "./receive_registration.ts";

/** Returns the handler of one sandbox's messages while it loads. Its result is `undefined` until the last of them. */
export function createLoadHandler(
  { spec, withAssets, onEvent }: RuntimeOptions,
  parseRegistration: (body: Uint8Array) => unknown,
): (message: SandboxMessage) => LoadResult | LoadError | undefined {
  let receiver: ReturnType<typeof receiveRegistration> | undefined;
  return (message) => {
    if (message.type === "middlewareDenied") {
      onEvent({ type: "middlewareDenied" });
      return new LoadError({ error: MIDDLEWARE_DENIED });
    }
    if (message.type === "loadFailed") return new LoadError(readPluginError(message.body, spec));
    if (message.type !== (receiver ? "asset" : "loaded")) {
      throw new ProtocolError(`Unexpected message "${message.type}" in state "loading"`);
    }
    const grants = listRegistrationGrants(spec.permissions);
    receiver ??= receiveRegistration(parseRegistration(message.body), grants, withAssets);
    const step = receiver.next(message.body);
    return step.done ? step.value : undefined;
  };
}
