/** Runs the launcher's config reading and planning in the test's own process, against a scratch home. */
import { join } from "node:path";
import { stringify } from "yaml";
import { parseConfig } from "../../src/launcher/config/load_config.ts";
import { resolvePaths } from "../../src/launcher/config/paths.ts";
import { buildSandboxCommand } from "../../src/launcher/isolation/deno_flags.ts";
import { planDeployment } from "../../src/launcher/plan_deployment.ts";

/** The paths that `bulkhead` would resolve for this home. */
export function createTestPaths({ path }) {
  const names = {
    configFile: "config.yaml",
    database: "db",
    data: "plugin-data",
    installed: "plugins",
    extensions: "extensions",
    trustStore: "trust.json",
    loadState: "load-state",
    run: "run",
    cache: "cache",
  };
  const inHome = Object.entries(names).map(([key, name]) => [key, join(path, name)]);
  return { ...resolvePaths(), home: path, ...Object.fromEntries(inHome) };
}

export function parseTestConfig(home, config) {
  return parseConfig(typeof config === "string" ? config : stringify(config), createTestPaths(home));
}

/** Returns the plan, and in `sandboxes` each plugin's spec, policy and command. */
export async function planTestDeployment(home, config) {
  const plan = await planDeployment(parseTestConfig(home, config), "/runtime");
  const sandboxes = plan.deployment.plugins.map((spec) => {
    const policy = plan.policies.get(spec.id);
    return { spec, policy, command: policy && buildSandboxCommand(policy) };
  });
  return { ...plan, sandboxes };
}

/** Sets variables until the result is disposed of. Test files share them, so use names of your own. */
export function setEnvironmentVariables(variables) {
  for (const [name, value] of Object.entries(variables)) Deno.env.set(name, value);
  return { [Symbol.dispose]: () => Object.keys(variables).forEach((name) => Deno.env.delete(name)) };
}
