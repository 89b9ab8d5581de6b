import { MIB } from "../../../lib/units.ts";
import { canShareStore } from "../../../protocol/deployment.ts";
import type { Channel } from "../../../protocol/ipc/channel.ts";
import type { SandboxRequest } from "../../../protocol/ipc/decode_message.ts";
import { ProtocolError } from "../../../protocol/ipc/frames.ts";
import { CALL_ENDED, SHARED_STORE_DENIED, ToSandbox } from "../../../protocol/ipc/messages.ts";
import { MAX_NEXT_CALLS } from "../../../protocol/limits.ts";
import { INTERNAL_USER_ID } from "../../../protocol/triggers.ts";
import type { Database } from "../../../storage/database.ts";
import { openPluginRecords } from "../../../storage/records.ts";
import type { InFlightCall } from "../in_flight_call.ts";
import type { RuntimeOptions } from "../plugin_runtime.ts";
import { createFileService } from "./file_service.ts";
import { StoreService } from "./store_service.ts";

/** Everything that a sandbox may request from the gateway. Each request belongs to one of its running calls. */
export function createSandboxServices(channel: Channel, { spec, dispatcher }: RuntimeOptions, db: Database) {
  const store = new StoreService(
    channel,
    (error) => dispatcher.log.error("store request failed", { plugin: spec.name, error }),
  );
  const files = createFileService(
    channel,
    (error) => dispatcher.log.error("file request failed", { plugin: spec.name, error }),
  );
  const getRecords = openPluginRecords(db, spec.dataKey, spec.limits.storageMb * MIB);
  let isNextWithheld = false;

  function handleRequest(request: SandboxRequest, call: InFlightCall): void {
    switch (request.type) {
      case "store": {
        // The plugin and the user come from the call, never from the request.
        const owner = request.isShared ? INTERNAL_USER_ID : call.context.principal.userId;
        if (owner === INTERNAL_USER_ID && !canShareStore(spec)) throw new ProtocolError(SHARED_STORE_DENIED);
        return store.enqueueRequest(
          request.requestId,
          request.operation,
          request.body,
          () => call.isAborted ? undefined : getRecords(owner),
        );
      }
      case "file":
        return files.handleRequest(request.requestId, call, request.operation, request.body);
      case "next":
        if (!call.next) {
          throw new ProtocolError(
            `Call ${call.id} sent "next", but its target "${call.target.name}" is not a wrap hook`,
          );
        }
        if (++call.nextCallCount > MAX_NEXT_CALLS) {
          throw new ProtocolError(`Call ${call.id} exceeded the limit of ${MAX_NEXT_CALLS} next() calls`);
        }
        return void answerNext(request.requestId, call, request.json);
    }
  }

  async function answerNext(requestId: number, call: InFlightCall, json: string): Promise<void> {
    try {
      const result = await dispatcher.runNext(call, json);
      if (isNextWithheld) throw new Error(CALL_ENDED);
      channel.sendFrame(ToSandbox.answer, requestId, "", result);
    } catch {
      channel.sendFrame(ToSandbox.answer, requestId, "refused", "The call that this hook wraps failed.");
    }
  }

  return { handleRequest, store, files, withholdNextResults: () => void (isNextWithheld = true) };
}
