import { resolveRealPath } from "../lib/fs/paths.ts";
import type { Config } from "./config/load_config.ts";
import { scanExtensionDirectory } from "./discovery/entry_modules.ts";
import { type Plan, planDeployment } from "./plan_deployment.ts";
import { findProject, getProjectTrust, type Project, saveTrustedProject } from "./discovery/trust.ts";

export type TrustAnswer = "once" | "remember" | "skip";
/** Asks the user whether the extensions at `paths` may run. */
export type PromptForTrust = (project: Project, paths: string[]) => Promise<TrustAnswer>;

/**
 * Decides whether this session trusts the project, with `promptForTrust` if given. Returns the function that plans the start
 * and each reload.
 */
export async function createPlanner(
  initialConfig: Config,
  { trustProject, promptForTrust }: { trustProject?: boolean; promptForTrust?: PromptForTrust },
): Promise<(config: Config, runtime: string) => Promise<Plan>> {
  const project = findProject();
  // In the directory above the home, the project's extensions would be the user's own.
  const listProjectExtensions = () =>
    resolveRealPath(project.extensions) === initialConfig.hostPaths.extensions
      ? []
      : scanExtensionDirectory(project.extensions);
  const listProjectSpecs = ({ deployment }: Plan) =>
    deployment.plugins.filter(({ scope }) => scope === "project");

  let idsTrustedOnce: string[] | undefined;
  if (
    promptForTrust && getProjectTrust(project, initialConfig, trustProject) === "ask" &&
    listProjectExtensions().length > 0
  ) {
    const answer = await promptForTrust(project, listProjectExtensions());
    if (answer === "remember") await saveTrustedProject(initialConfig.hostPaths, project);
    if (answer === "once") {
      idsTrustedOnce = listProjectSpecs(await planDeployment(initialConfig, "", project)).map(({ id }) => id);
    }
  }

  return async (config, runtime) => {
    const trust = getProjectTrust(project, config, trustProject);
    const isTrusted = trust === "yes" || trust === "ask" && idsTrustedOnce;
    const plan = await planDeployment(config, runtime, isTrusted ? project : undefined);
    if (trust !== "ask") return plan;
    if (!idsTrustedOnce && listProjectExtensions().length > 0) {
      plan.notices.push(
        `Skipped the extensions in ${project.extensions}: the project is not trusted. ` +
          "Pass --trust-project-extensions to load them.",
      );
    }
    for (const spec of listProjectSpecs(plan).filter(({ id }) => !idsTrustedOnce?.includes(id))) {
      plan.policies.delete(spec.id);
      spec.loadError =
        "It is new or has changed since you trusted this project once. Start again to be asked.";
    }
    return plan;
  };
}
