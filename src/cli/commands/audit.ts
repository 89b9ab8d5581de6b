import { dirname, join } from "node:path";
import { type Command, Option } from "@commander-js/extra-typings";
import { loadConfig } from "../../launcher/config/load_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { detectKernelFeatures } from "../../launcher/isolation/kernel/features.ts";
import { createPlanner } from "../../launcher/planner.ts";
import { getHostEnvironment } from "../../launcher/policy/host_environment.ts";
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import { listAccess } from "../audit/access.ts";
import { inspectPlugins } from "../audit/audited_plugins.ts";
import { readBaseline } from "../audit/baseline.ts";
import { compareAccess } from "../audit/compare_access.ts";
import { formatReport } from "../audit/format_report.ts";
import { getPathRoots } from "../audit/path_roots.ts";
import { type AuditInput, createAuditReport } from "../audit/report.ts";
import { reportAccessChanges } from "../audit/report_changes.ts";
import { printUserAccess } from "../audit/user_access.ts";
import { resolveBundle } from "../build/bundle_targets.ts";
import { addSourceOptions, type GetHostPaths, type SourceOptions } from "../options.ts";
import { printLines } from "../session.ts";

/** Stands for the socket directory, whose name is random at each start, so that the output is reproducible. */
const SOCKET_DIRECTORY_NAME = "bulkhead-000000000000";

async function loadAuditInput(hostPaths: HostPaths, options: SourceOptions): Promise<AuditInput> {
  const sockets = join(dirname(hostPaths.sockets), SOCKET_DIRECTORY_NAME);
  const config = await loadConfig({ ...hostPaths, sockets }, options);
  const host = getHostEnvironment(config.hostPaths);
  const createPlan = await createPlanner(config, { trustProject: options.trustProjectExtensions });
  const plan = await createPlan(config, (await resolveBundle(host, "runtime")).directory);
  const plugins = await inspectPlugins(config, plan);
  const access = listAccess(config, plugins, plan.deployment, getPathRoots(hostPaths));
  return { config, host, plan, plugins, access };
}

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  addSourceOptions(command)
    .option("--verbose", "also print limits, Deno flags and kernel rules")
    .option("--json", "print everything as JSON, which is also a baseline for --check")
    .addOption(
      new Option("--check <baseline>", "fail if any access has grown since this output of --json")
        .conflicts(["json", "verbose"]),
    )
    .addOption(new Option("--user <name>", "print what one user can reach").conflicts(["check", "verbose"]))
    .option("--strict", "with --check, also fail if a plugin's digest or dependencies have changed")
    .action(async ({ user, check, strict = false, json, verbose = false, ...options }) => {
      if (strict && check === undefined) throw new Error("--strict needs --check BASELINE.");
      const hostPaths = getHostPaths();
      const input = await loadAuditInput(hostPaths, options);
      if (user !== undefined) {
        Deno.exitCode = await printUserAccess(input.config, input.plan, user, json === true);
        return;
      }
      if (check !== undefined) {
        const changes = compareAccess(await readBaseline(check), input.access, getPathRoots(hostPaths));
        return reportAccessChanges(changes, check, strict);
      }
      // Under `required`, a missing feature is a notice in the report and not an error.
      const kernel = await detectKernelFeatures(
        hostPaths,
        input.config.sandbox.kernel === "off" ? "off" : "auto",
      );
      const report = createAuditReport(input, kernel);
      if (json) console.log(escapeControlCharacters(JSON.stringify(report, null, 2)));
      else printLines(...formatReport(report, verbose));
    });
}
