import { type LaunchOptions, launchServer, type RunningServer } from "../launcher/launch.ts";
import { ensureBundle } from "./build/bundle.ts";
import { prepareDependencies } from "./packages/npm/dependencies.ts";
import { promptForTrust } from "./trust_prompt.ts";

/** Calls `launchServer` with the bundler, the npm client and the trust prompt. */
export function startServer(options: LaunchOptions): Promise<RunningServer> {
  return launchServer(options, { ensureBundle, prepareDependencies, promptForTrust });
}
