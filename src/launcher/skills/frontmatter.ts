/** The frontmatter of a `SKILL.md`, as https://agentskills.io/specification defines it. */
import { type Document, parseDocument, type YAMLError } from "yaml";
import { isObject } from "../../lib/json/parse.ts";
import { isWithinLength } from "../../lib/text/length.ts";
import type { Skill } from "../../protocol/deployment.ts";

const MAX_NAME_LENGTH = 64;
const MAX_DESCRIPTION_LENGTH = 1024;
/** Letters and digits, in groups that single hyphens separate. No uppercase letter. */
const NAME_PATTERN = /^[\p{Ll}\p{Lm}\p{Lo}\p{M}\p{N}]+(-[\p{Ll}\p{Lm}\p{Lo}\p{M}\p{N}]+)*$/u;
const FRONTMATTER_PATTERN = /^(\s*---[ \t]*\n(?:.*?\n)??)---[ \t]*(?:\n|$)/s;

function formatYamlError({ code, message, linePos }: YAMLError, source: string): string {
  const line = linePos?.[0].line ?? 1;
  const reason = source.split("\n")[line - 1]?.includes("\u00a0")
    ? "it has a non-breaking space"
    : code === "BLOCK_AS_IMPLICIT_KEY"
    ? 'a value that contains ": " needs quotes'
    : message.split(" at line ")[0];
  return `line ${line} of SKILL.md is not valid YAML (${reason})`;
}

/** The parser reports an undefined alias, and too many aliases, only when the document is converted. */
function resolveAliases(document: Document): unknown {
  try {
    return document.toJS();
  } catch (cause) {
    throw new Error('SKILL.md has an invalid YAML alias (a value that starts with "*" needs quotes)', {
      cause,
    });
  }
}

/** Throws an error that says what to fix. Other fields, including `allowed-tools`, are ignored. */
export function parseFrontmatter(fileText: string): Pick<Skill, "name" | "description"> {
  const [, source] = FRONTMATTER_PATTERN.exec(fileText.replace(/\r\n?/g, "\n")) ?? [];
  if (source === undefined) throw new Error('SKILL.md must start with YAML between two "---" lines');
  // With the failsafe schema every scalar is a string, so `name: 2048` is valid.
  const document = parseDocument(source, { schema: "failsafe" });
  const [error] = document.errors;
  if (error) throw new Error(formatYamlError(error, source));
  const fields: unknown = resolveAliases(document);
  function readField(key: string, maxLength: number): string {
    const value = isObject(fields) ? fields[key] : undefined;
    const text = typeof value === "string" ? value.normalize().replace(/\s+/g, " ").trim() : "";
    if (text !== "" && isWithinLength(text, maxLength)) return text;
    throw new Error(`"${key}" in SKILL.md must be text of 1 to ${maxLength} characters`);
  }
  const name = readField("name", MAX_NAME_LENGTH);
  if (!NAME_PATTERN.test(name)) {
    throw new Error(
      '"name" in SKILL.md must be lowercase letters and digits, with single hyphens between them',
    );
  }
  return { name, description: readField("description", MAX_DESCRIPTION_LENGTH) };
}
