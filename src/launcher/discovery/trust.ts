/** Whether a project's own extensions may run. Until they may, only their file names are read. */
import { dirname, join } from "node:path";
import { writeFileAtomically } from "../../lib/fs/atomic_write.ts";
import { resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import type { Config } from "../config/load_config.ts";
import type { HostPaths } from "../config/paths.ts";

export interface Project {
  /** A real path. */
  root: string;
  extensions: string;
}

export function createProject(root: string): Project {
  return { root, extensions: join(root, ".bulkhead/extensions") };
}

/** The working directory if it has extensions, or else the root of the git repository around it. */
export function findProject(): Project {
  const currentProject = createProject(resolveRealPath(Deno.cwd()));
  if (statPath(currentProject.extensions)) return currentProject;
  for (let directory = currentProject.root; directory !== "/"; directory = dirname(directory)) {
    if (statPath(join(directory, ".git"))) return createProject(directory);
  }
  return currentProject;
}

/** A store that is missing or corrupt trusts nothing. */
export function readTrustedProjects({ trustStore }: HostPaths): string[] {
  try {
    const { projects } = JSON.parse(Deno.readTextFileSync(trustStore));
    return projects.every((root: unknown) => typeof root === "string" && root.startsWith("/"))
      ? projects
      : [];
  } catch {
    return [];
  }
}

export async function saveTrustedProject(hostPaths: HostPaths, { root }: Project): Promise<void> {
  const projects = [...readTrustedProjects(hostPaths), root];
  await writeFileAtomically(hostPaths.trustStore, JSON.stringify({ projects }, null, 2) + "\n");
}

/** Combines `extensions.trust`, the command-line flag and the trust store. `ask` needs the user's answer. */
export function getProjectTrust(
  project: Project,
  { extensions, hostPaths }: Config,
  hasTrustFlag = false,
): "yes" | "no" | "ask" {
  if (!extensions.enabled || extensions.trust === "never") return "no";
  return extensions.trust === "always" || hasTrustFlag ||
      readTrustedProjects(hostPaths).includes(project.root)
    ? "yes"
    : "ask";
}
