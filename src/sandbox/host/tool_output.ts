/** Checks what a tool's handler returns against its `outputSchema`. */
import type { JsonObject } from "../../lib/json/parse.ts";
import { serializeJson } from "../../lib/json/serialize.ts";
import type { ToolInfo } from "../../protocol/registration/types.ts";
import { ContentResult, isContentResult } from "../../sdk/content_result.ts";
import { compileSchema } from "./schemas/compile_schema.ts";
import { getLibraryValidator } from "./schemas/library_schema.ts";
import { formatIssues, type Validator } from "./schemas/validation_issues.ts";

/** Returns a function that makes a handler's result the `structuredContent` of one, or rejects if it does not match. */
export function createOutputParser(
  declaredSchema: unknown,
  { name, outputSchema }: ToolInfo,
): (result: unknown) => Promise<ContentResult> {
  const validateJson = compileSchema(outputSchema!, `the output of tool "${name}"`);
  // The schema describes the JSON that a caller gets, in which a Date is a string.
  const validate: Validator = getLibraryValidator(declaredSchema) ??
    ((value) => validateJson(JSON.parse(serializeJson(value ?? null, "result"))));
  return async (result) => {
    const isContent = isContentResult(result);
    if (isContent && result.isError) return result;
    const { value, issues } = await validate((isContent ? result.structuredContent : result) as JsonObject);
    if (issues) throw new Error(`The result does not match outputSchema: ${formatIssues(issues)}`);
    return new ContentResult(isContent ? result.content : [], { structuredContent: value as JsonObject });
  };
}
