import type { SandboxTicket } from "../../protocol/ipc/control.ts";
import { encodeHello } from "../../protocol/ipc/hello.ts";
import { getWatchdogSecret } from "../../protocol/ipc/messages.ts";
import type { CommandTicket } from "../isolation/kernel/command_setup.ts";

/** The confinement step takes the place of both threads of a Deno sandbox, and authenticates as they do. */
export function toCommandTicket({ socket, secret, serverLaunch }: SandboxTicket): CommandTicket {
  const encodeGreeting = (text: string) => encodeHello(text).toBase64();
  return {
    ...serverLaunch!,
    socket,
    greetings: [encodeGreeting(secret), encodeGreeting(getWatchdogSecret(secret))],
  };
}
