/**
 * Loads Agent Skills. The gateway gets a copy of their files and no access to their directories, so a change on disk
 * has no effect until the next reload checks it.
 */
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { getErrorMessage } from "../../lib/errors.ts";
import { containsPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import { MIB } from "../../lib/units.ts";
import type { Skill, SkillFile } from "../../protocol/deployment.ts";
import type { ProtectedPaths } from "../policy/protected_resources.ts";
import { getOverlapError } from "../policy/validate_grants.ts";
import { parseFrontmatter } from "./frontmatter.ts";
import { listVisibleNames, MAX_TEXT_FILE_BYTES, readSkillFiles } from "./skill_files.ts";

const MAX_SKILLS = 256;
/** As JSON. The deployment, which contains the skills, must fit one IPC frame. */
const MAX_TOTAL_BYTES = 6 * MIB;

/** In any letter case, so that `skill.md` gets an error and is not ignored. */
function hasSkillFile(directory: string): boolean {
  return statPath(directory)?.isDirectory === true &&
    listVisibleNames(directory).some((name) => name.toLowerCase() === "skill.md");
}

function assertUsableRoot(root: string, secretPaths: ProtectedPaths): void {
  const error = getOverlapError(root, secretPaths);
  if (error) throw new Error(`skills: ${root} ${error}; move the skills to a directory of their own`);
  if (!statPath(root)?.isDirectory) throw new Error(`skills: ${root} is not a directory`);
}

function readSkill(directory: string, maxBytes: number): { skill: Skill; byteCount: number } {
  const files: SkillFile[] = [];
  let byteCount = 0;
  for (const file of readSkillFiles(directory)) {
    byteCount += Buffer.byteLength(JSON.stringify(file));
    if (byteCount > maxBytes) {
      throw new Error(`the text of all skills would exceed ${MAX_TOTAL_BYTES / MIB} MiB`);
    }
    files.push(file);
  }
  const skillFile = files.find(({ path }) => path === "SKILL.md");
  if (!skillFile) throw new Error("it needs a regular file named SKILL.md, in that letter case");
  if (skillFile.text === null) {
    throw new Error(`SKILL.md must be saved as UTF-8, and be at most ${MAX_TEXT_FILE_BYTES / MIB} MiB`);
  }
  return { skill: { ...parseFrontmatter(skillFile.text), files }, byteCount };
}

/**
 * Each of `roots` is the real path of a skill or of a directory of skills. Throws if one is missing or overlaps
 * `secretPaths`. An invalid skill is skipped with a notice. The result is sorted by name.
 */
export function loadSkills(
  roots: string[],
  secretPaths: ProtectedPaths,
): { skills: Skill[]; notices: string[] } {
  const skills: Skill[] = [];
  const notices: string[] = [];
  const directoriesByName = new Map<string, string>();
  let remainingBytes = MAX_TOTAL_BYTES;

  function addSkill(directory: string): void {
    if (!roots.some((root) => containsPath(root, directory))) {
      throw new Error(`it is a symbolic link to a path outside "skills"; add ${directory} to that list`);
    }
    if (skills.length === MAX_SKILLS) throw new Error(`there are over ${MAX_SKILLS} skills`);
    const { skill, byteCount } = readSkill(directory, remainingBytes);
    const duplicate = directoriesByName.get(skill.name);
    if (duplicate) throw new Error(`its name "${skill.name}" is taken by ${duplicate}`);
    directoriesByName.set(skill.name, directory);
    remainingBytes -= byteCount;
    skills.push(skill);
  }

  for (const root of roots) assertUsableRoot(root, secretPaths);
  for (const root of roots) {
    const paths = hasSkillFile(root) ? [root] : listVisibleNames(root).map((name) => join(root, name));
    let hasCandidate = false;
    for (const path of paths) {
      try {
        if (!hasSkillFile(path)) continue;
        hasCandidate = true;
        const directory = resolveRealPath(path);
        if (!directoriesByName.values().some((loaded) => loaded === directory)) addSkill(directory);
      } catch (error) {
        notices.push(`Skipped the skill ${path}: ${getErrorMessage(error)}.`);
      }
    }
    if (!hasCandidate) notices.push(`Found no skill in ${root}: expected SKILL.md or NAME/SKILL.md there.`);
  }
  return { skills: skills.sort((a, b) => a.name < b.name ? -1 : 1), notices };
}
