/** `chat -n`: one run, with nothing but its answer on standard output. */
import type { RunStatus } from "../../protocol/http/threads.ts";
import type { Conversation } from "./conversation.ts";
import { sanitizeForTerminal } from "./screen.ts";

const EXIT_CODES: Record<RunStatus, number> = {
  completed: 0,
  failed: 1,
  stopped: 3,
  max_steps: 4,
  cancelled: 130,
};

/** Returns the exit code. */
export async function runHeadless(conversation: Conversation, promptArgument: string): Promise<number> {
  const prompt = promptArgument === "-" ? await new Response(Deno.stdin.readable).text() : promptArgument;
  Deno.addSignalListener("SIGINT", conversation.cancelRun);
  const { messages, result: { status, detail } } = await conversation.runLine(prompt);

  const [toolResult, answer] = [messages.at(-2), messages.findLast((message) => !message.hidden)];
  const isAnswer = answer?.type === "ai" && !answer.tool_calls &&
    (status === "completed" || status === "stopped");
  if (isAnswer && prompt.startsWith("/tool") && toolResult?.type === "tool" && toolResult.is_error) {
    throw new Error(answer.content);
  }
  if (isAnswer) console.log(sanitizeForTerminal(answer.content));
  if (detail) console.error(sanitizeForTerminal(detail));
  return EXIT_CODES[status];
}
