/** A validator's result in the shape of Standard Schema, and its text. */
import { truncateCodePoints } from "../../../lib/text/length.ts";

const MAX_ISSUE_COUNT = 5;
const MAX_PATH_LENGTH = 100;
const MAX_RULE_LENGTH = 300;

export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { key: PropertyKey })[];
  /** zod's: the issues of each alternative of a union. */
  readonly errors?: readonly (readonly Issue[])[];
}

export interface ValidationResult {
  value?: unknown;
  issues?: readonly Issue[];
}

export type Validator = (value: unknown) => ValidationResult | Promise<ValidationResult>;

/** Replaces zod's "Invalid input" for a union with the issues of its alternatives. */
export function expandUnionIssues(issues: readonly Issue[]): Issue[] {
  return Array.from(issues).flatMap((issue) => {
    if (!Array.isArray(issue.errors) || issue.errors.length === 0) return issue;
    return expandUnionIssues(issue.errors.flat())
      .map((nested) => ({ ...nested, path: [...issue.path ?? [], ...nested.path ?? []] }));
  });
}

function formatIssue({ path = [], message }: Issue, rootPath: string[]): string {
  const keys = Array.from(path, (segment) => String(typeof segment === "object" ? segment.key : segment));
  return `${truncateCodePoints([...rootPath, ...keys].join("."), MAX_PATH_LENGTH) || "arguments"}: ${
    truncateCodePoints(message, MAX_RULE_LENGTH)
  }`;
}

/** Returns `path: rule` for the first distinct issues. Each path starts with `rootPath`. */
export function formatIssues(issues: readonly Issue[], rootPath: string[] = []): string {
  const lines = [...new Set(expandUnionIssues(issues).map((issue) => formatIssue(issue, rootPath)))];
  const omittedCount = lines.length - MAX_ISSUE_COUNT;
  return [...lines.slice(0, MAX_ISSUE_COUNT), ...omittedCount > 0 ? [`and ${omittedCount} more`] : []].join(
    "; ",
  );
}
