/** Agent Skills as the model sees them: a list in its instructions, and a read-only volume. */
import { getByteLength, truncateBytes } from "../../lib/text/length.ts";
import type { Skill, SkillFile } from "../../protocol/deployment.ts";
import { PublicError } from "../../sdk/errors.ts";
import { computeSizeLimit } from "../context/budget.ts";
import { isWithinDirectory, parsePath } from "./paths.ts";
import { MAX_CONCURRENT_CALLS, type Volume } from "./volume.ts";

export const SKILLS_PREFIX = "/skills/";
/** The share of a request's capacity that the list of skills may take. */
const MAX_LIST_SHARE = 0.2;

/** Truncates the longest descriptions to fit `maxBytes`. If the names alone exceed it, refers to the directory. */
function formatSkillList(skills: readonly Skill[], maxBytes: number): string[] {
  const descriptionsBudget = maxBytes - getByteLength(skills.map(({ name }) => `- ${name}: …\n`).join(""));
  if (descriptionsBudget < 0) return [`too many to list. Find them with ls or grep in ${SKILLS_PREFIX}.`];
  const limit = computeSizeLimit(
    skills.map(({ description }) => getByteLength(description)),
    descriptionsBudget,
  );
  return skills.map(({ name, description }) =>
    `- ${name}: ${getByteLength(description) > limit ? `${truncateBytes(description, limit)}…` : description}`
  );
}

/** Adds nothing if `tools` cannot read a skill. `capacity` is the size in bytes of the largest request. */
export function appendSkillList(
  instructions: string,
  skills: readonly Skill[],
  tools: readonly { name: string; plugin: string | null }[],
  capacity: number,
): string {
  const canReadSkills = tools.some(({ name, plugin }) => name === "read_file" && plugin === null);
  if (skills.length === 0 || !canReadSkills) return instructions;
  const lines = [
    "Skills are instructions that the operator provides for particular tasks. When a task matches a skill's " +
    `description, first read ${SKILLS_PREFIX}NAME/SKILL.md with read_file, and follow it. Its relative paths ` +
    `start at ${SKILLS_PREFIX}NAME/. A skill's scripts can be read, but not executed. The skills are:`,
    ...formatSkillList(skills, capacity * MAX_LIST_SHARE),
  ];
  return [instructions, lines.join("\n")].filter(Boolean).join("\n\n");
}

export function createSkillsVolume(skills: readonly Skill[]): Volume {
  const filesByPath = new Map<string, SkillFile>(
    skills.flatMap(({ name, files }) =>
      files.map((file) => [`${SKILLS_PREFIX}${name}/${file.path}`, file] as const)
    ).filter(([path]) => "path" in parsePath(path)),
  );
  const rejectChange = () => Promise.reject(new PublicError(`${SKILLS_PREFIX} is read-only.`));
  return {
    maxConcurrentCalls: MAX_CONCURRENT_CALLS,
    ls: (directory) =>
      Promise.resolve(
        [...filesByPath].filter(([path]) => path !== directory && isWithinDirectory(path, directory))
          .map(([path, { size }]) => ({ path, size, isDir: false })),
      ),
    read(path) {
      const text = filesByPath.get(path)?.text;
      return text === null
        ? Promise.reject(new PublicError(`${path} is too large, or is not UTF-8 text.`))
        : Promise.resolve(text ?? null);
    },
    write: rejectChange,
    edit: rejectChange,
    delete: rejectChange,
  };
}
