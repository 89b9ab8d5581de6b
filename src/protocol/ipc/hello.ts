import { FrameWriter } from "./frames.ts";
import { ToGateway } from "./messages.ts";

/** The frame with which a connection that has no `Channel` authenticates. */
export function encodeHello(secret: string): Uint8Array {
  const writer = new FrameWriter();
  writer.append(ToGateway.hello, 0, secret, "");
  return writer.getBytes();
}
