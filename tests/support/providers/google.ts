/** The Gemini API, for a model that requires its thought signatures. */
import { hasUnsupportedProperty } from "./schemas.ts";

const SIGNATURE = "THOUGHT:gemini";
const VALID_SIGNATURES = [undefined, SIGNATURE, "skip_thought_signature_validator"];

function findRefusal({ tools, contents }) {
  // Gemini does not always identify the tool.
  if (
    tools?.[0].functionDeclarations.some(({ parametersJsonSchema }) =>
      hasUnsupportedProperty(parametersJsonSchema)
    )
  ) {
    return "The specified schema produces a constraint that has too many states for serving.";
  }
  for (const [index, { parts }] of contents.entries()) {
    if (parts.length === 0) return "contents.parts must not be empty.";
    if (parts.some((part) => !VALID_SIGNATURES.includes(part.thoughtSignature))) {
      return "Corrupted thought signature.";
    }
    const calls = parts.filter((part) => part.functionCall);
    if (calls.length === 0) continue;
    if (!calls[0].thoughtSignature) {
      return "Function call is missing a thought_signature in functionCall parts.";
    }
    if (contents[index + 1]?.parts.filter((part) => part.functionResponse).length !== calls.length) {
      return "Please ensure that the number of function response parts is equal to the number of function call parts.";
    }
  }
}

function* createEvents({ deltas, calls }) {
  const createChunk = (parts, more) => ({ candidates: [{ content: { role: "model", parts }, ...more }] });
  yield createChunk([{ text: "THOUGHT", thought: true }]);
  for (const text of deltas) yield createChunk([{ text }]);
  // The signature is on the first call, or else on an empty last part.
  const parts = calls.length > 0
    ? calls.map(({ name, args }) => ({ functionCall: { name, args } }))
    : [{ text: "" }];
  parts[0].thoughtSignature = SIGNATURE;
  yield {
    ...createChunk(parts, { finishReason: "STOP" }),
    usageMetadata: {
      promptTokenCount: 100,
      cachedContentTokenCount: 60,
      candidatesTokenCount: 5,
      thoughtsTokenCount: 15,
    },
  };
}

export const GOOGLE = {
  model: "gemini-3-pro-preview",
  keyHeader: "x-goog-api-key",
  path: "/models/gemini-3-pro-preview:streamGenerateContent",
  createErrorBody: (code, message) => [{ error: { code, message, status: "INVALID_ARGUMENT" } }],
  findRefusal,
  createEvents,
};
