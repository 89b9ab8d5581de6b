import type { FileRequestOperation } from "./file_messages.ts";
import { type Frame, ProtocolError } from "./frames.ts";
import { CONTENT_RESULT_HEAD, ToGateway } from "./messages.ts";
import type { StoreOperation } from "./store_messages.ts";

/** The failures that a sandbox may report. The others are the gateway's decision. */
const FAILURE_KINDS = [
  "failed",
  "public",
  "schema",
  "not_json",
  "not_object",
  "too_deep",
  "invalid_input",
  "result_too_large",
  "storage_unavailable",
] as const;
const STORE_HEAD = /^(\d+) (get|list|commit) (user|shared)$/;
const FILE_HEAD = /^(\d+) (open|read|create|append|commit)$/;

/** A view of the read buffer, valid until the frame's handler returns. */
type Body = Frame["body"];

export type SandboxRequest =
  | {
    type: "store";
    requestId: number;
    callId: number;
    operation: StoreOperation;
    isShared: boolean;
    body: Body;
  }
  | { type: "file"; requestId: number; callId: number; operation: FileRequestOperation; body: Body }
  | { type: "next"; requestId: number; callId: number; json: string };

export type CallReply =
  | { type: "result"; callId: number; body: Body; isContent?: true }
  | { type: "failure"; callId: number; kind: typeof FAILURE_KINDS[number]; body: Body };

export type SandboxMessage =
  | CallReply
  | SandboxRequest
  | { type: "hello"; secret: string }
  | { type: "loaded" | "asset" | "loadFailed" | "registered"; body: Body }
  | { type: "pong"; holdsTimer: boolean | undefined }
  | { type: "stopped" | "middlewareDenied" };

const decoder = new TextDecoder();

/** Decodes a frame from a sandbox, or throws a `ProtocolError`. The receiver of a `body` bounds and validates it. */
export function decodeMessage({ kind, id, head, body }: Frame): SandboxMessage {
  switch (kind) {
    case ToGateway.result: {
      if (head === "" && body.length > 0) return { type: "result", callId: id, body };
      if (head === CONTENT_RESULT_HEAD) return { type: "result", callId: id, body, isContent: true };
      const failureKind = FAILURE_KINDS.find((known) => known === head);
      if (!failureKind) throw new ProtocolError(`The result of call ${id} is empty or has an unknown kind`);
      return { type: "failure", callId: id, kind: failureKind, body };
    }
    case ToGateway.store: {
      const [, callId, operation, scope] = STORE_HEAD.exec(head) ?? [];
      if (!callId) throw new ProtocolError(`Store request ${id} has an invalid call ID, operation or scope`);
      return {
        type: "store",
        requestId: id,
        callId: Number(callId),
        operation: operation as StoreOperation,
        isShared: scope === "shared",
        body,
      };
    }
    case ToGateway.file: {
      const [, callId, operation] = FILE_HEAD.exec(head) ?? [];
      if (!callId) throw new ProtocolError(`File request ${id} has an invalid call ID or operation`);
      return {
        type: "file",
        requestId: id,
        callId: Number(callId),
        operation: operation as FileRequestOperation,
        body,
      };
    }
    case ToGateway.next:
      return { type: "next", requestId: id, callId: Number(head), json: decoder.decode(body) };
    case ToGateway.hello:
      return { type: "hello", secret: head };
    case ToGateway.loaded:
      return { type: "loaded", body };
    case ToGateway.asset:
      return { type: "asset", body };
    case ToGateway.loadFailed:
      return { type: "loadFailed", body };
    case ToGateway.registered:
      return { type: "registered", body };
    case ToGateway.pong:
      return { type: "pong", holdsTimer: head === "" ? undefined : head === "true" };
    case ToGateway.stopped:
      return { type: "stopped" };
    case ToGateway.middlewareDenied:
      return { type: "middlewareDenied" };
    default:
      throw new ProtocolError(`Unknown frame kind ${kind}`);
  }
}
