import type { Channel } from "../protocol/ipc/channel.ts";
import type { Frame } from "../protocol/ipc/frames.ts";
import { PendingRequests } from "../lib/async/pending_requests.ts";
import { STORE_WINDOW, ToGateway } from "../protocol/ipc/messages.ts";
import { PublicError } from "../sdk/errors.ts";
import { CallFailureError } from "./host/handlers.ts";

const decoder = new TextDecoder();

/** The requests that a sandbox sends to the gateway: store and file operations, and middleware's `next`. */
export class GatewayRequests {
  readonly #channel: Channel;
  readonly #pending = new PendingRequests<string | Uint8Array>();
  /** The requests whose answers are not decoded. */
  readonly #fileRequestIds = new Set<number>();
  /** Store requests that wait for capacity in `STORE_WINDOW`, oldest first. */
  readonly #queuedRequests = new Set<() => void>();
  #pendingCount = 0;
  /** In UTF-16 units, each of which takes at most three bytes. */
  #pendingLength = 0;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  requestNext(callId: number, json: string): Promise<string> {
    return this.#pending.send((id) =>
      this.#channel.sendFrame(ToGateway.next, id, `${callId}`, json)
    ) as Promise<
      string
    >;
  }

  requestFile(head: string, body?: Uint8Array | string): Promise<Uint8Array> {
    return this.#pending.send((id) => {
      this.#channel.sendFrame(ToGateway.file, id, head, body);
      this.#fileRequestIds.add(id);
    }) as Promise<Uint8Array>;
  }

  /** `assertRunning` runs just before the request is sent, and throws if its call has ended. */
  async requestStore(head: string, message: string, assertRunning: () => void): Promise<string> {
    while (this.#pendingCount >= STORE_WINDOW.requests || 3 * this.#pendingLength >= STORE_WINDOW.bytes) {
      await new Promise<void>((resolve) => this.#queuedRequests.add(resolve));
    }
    this.#pendingCount++;
    this.#pendingLength += message.length;
    try {
      assertRunning();
      return await this.#pending.send((id) =>
        this.#channel.sendFrame(ToGateway.store, id, head, message)
      ) as string;
    } finally {
      this.#pendingCount--;
      this.#pendingLength -= message.length;
      const [resumeOldest] = this.#queuedRequests;
      if (resumeOldest && this.#queuedRequests.delete(resumeOldest)) resumeOldest();
    }
  }

  handleAnswer({ id, head, body }: Frame): void {
    const waiter = this.#pending.take(id);
    if (this.#fileRequestIds.delete(id) && head === "") return waiter?.resolve(new Uint8Array(body));
    const text = decoder.decode(body);
    if (head === "") waiter?.resolve(text);
    else if (head === "public") waiter?.reject(new PublicError(text));
    else if (head === "unavailable") {
      waiter?.reject(new CallFailureError({ kind: "storage_unavailable" }, text));
    } else waiter?.reject(new Error(text));
  }
}
