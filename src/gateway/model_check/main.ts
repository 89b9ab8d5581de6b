/** The entry point of `bulkhead models check`. It reads the models from standard input, and may access only their hosts. */
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import type { ModelConfig } from "../../protocol/deployment.ts";
import { checkModel } from "./check_model.ts";

const models: ModelConfig[] = await new Response(Deno.stdin.readable).json();
// One at a time: a local server that loads several models at once could time out or run out of memory.
for (const model of models) {
  const { error, warnings } = await checkModel(model);
  const lines = [
    `${model.key} (${model.name}, ${model.provider} at ${new URL(model.baseUrl).host}): ${
      error ? "failed" : "ok"
    }`,
    ...error ? [error] : [],
    ...warnings.map((warning) => `Warning: ${warning}`),
  ];
  console.log(escapeControlCharacters(lines.map((line) => line.replaceAll("\n", " ")).join("\n  ")));
  if (error) Deno.exitCode = 1;
}
Deno.exit();
