import * as z from "zod";
import { parseJsonObject } from "../../launcher/discovery/json_file.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { decodeUtf8 } from "../../lib/json/parse.ts";
import { type AccessListing, accessSchema } from "./access.ts";

const baselineSchema = z.object({
  access: accessSchema.refine(
    // Every report has these subjects. Without them, no removed restriction would be detected.
    ({ subjects }) => "sandbox" in subjects && "tool policy" in subjects,
    'the subjects "sandbox" and "tool policy" are required',
  ),
});

function decodeBaseline(bytes: Uint8Array, path: string): string {
  try {
    return decodeUtf8(bytes);
  } catch {
    throw new Error(`${path}: not UTF-8 text (">" in Windows PowerShell writes UTF-16); save it as UTF-8`);
  }
}

/** Reads the saved output of `audit --json`. Throws unless it has a complete `access` listing. */
export async function readBaseline(path: string): Promise<AccessListing> {
  const bytes = await Deno.readFile(path).catch((error) => {
    throw new Error(`Cannot read the baseline ${path}: ${getErrorMessage(error)}`);
  });
  const text = decodeBaseline(bytes, path);
  const advice = 'create the baseline with "bulkhead audit --json", and review it';
  if (text.trim() === "") throw new Error(`${path}: the file is empty; ${advice}`);
  const { data, error } = baselineSchema.safeParse(parseJsonObject(text, path));
  if (data) return data.access;
  const issue = error.issues[0]!;
  throw new Error(`${path}: not a baseline (${issue.path.join(".")}: ${issue.message}); ${advice}`);
}
