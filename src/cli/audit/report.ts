/** The output of `audit --json`, from which the text is formatted. It contains variable names, and never their values. */
import { getGatewaySettings } from "../../launcher/config/gateway_settings.ts";
import type { Config } from "../../launcher/config/load_config.ts";
import { buildSandboxCommand } from "../../launcher/isolation/deno_flags.ts";
import { buildStepCommand } from "../../launcher/isolation/kernel/command.ts";
import {
  describeKernelFeatures,
  type KernelFeatures,
  listKernelProtections,
} from "../../launcher/isolation/kernel/features.ts";
import { buildKernelRules } from "../../launcher/isolation/kernel/rules.ts";
import type { Plan } from "../../launcher/plan_deployment.ts";
import { describeSandboxPolicy } from "../../launcher/policy/describe_permissions.ts";
import type { HostEnvironment } from "../../launcher/policy/host_environment.ts";
import type { Command } from "../../launcher/processes/spawn.ts";
import { buildEgressCommand, buildGatewayCommand } from "../../launcher/processes/trusted_commands.ts";
import { toSnakeCase } from "../../lib/text/case.ts";
import { type AccessListing, listGatewayAddresses } from "./access.ts";
import type { AuditedPlugin } from "./audited_plugins.ts";
import { describeDataFlow } from "./data_flow.ts";
import { describeRemoteServer } from "./remote_server.ts";
import { listRisks } from "./risks.ts";
import { getCommandError } from "../../launcher/isolation/command_checks.ts";
import { describeConnectionConfig } from "./connections.ts";

export interface AuditInput {
  config: Config;
  host: HostEnvironment;
  plan: Plan;
  plugins: AuditedPlugin[];
  access: AccessListing;
}

export type AuditReport = ReturnType<typeof createAuditReport>;

function describeProcess(command?: Command) {
  return { args: command?.args ?? [], env: Object.keys(command?.env ?? {}).sort() };
}

function convertKeysToSnakeCase(value: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [toSnakeCase(key), item]));
}

const isKernelActive = ({ landlockAbi, hasSeccomp }: KernelFeatures) => landlockAbi > 0 || hasSeccomp;

function describePlugin(plugin: AuditedPlugin, plugins: AuditedPlugin[], kernel: KernelFeatures) {
  const { spec, policy, dependencies } = plugin;
  const command = spec.mcpServer?.kind === "command" ? spec.mcpServer : undefined;
  const problem = plugin.problem ?? (command && policy && getCommandError(command, policy, kernel)) ?? null;
  const { name, scope, source, isolation, ui, approve } = spec;
  const kernelRules = policy && isKernelActive(kernel) ? buildKernelRules(policy, kernel) : undefined;
  return {
    name,
    scope,
    source,
    ...spec.mcpServer && { mcp_server: spec.mcpServer.kind },
    installed_from: plugin.installedFrom ?? null,
    problem,
    ...describeDataFlow(plugin, kernel, kernelRules),
    risks: listRisks(plugin, plugins, kernel.landlockAbi > 0),
    permissions: convertKeysToSnakeCase(spec.permissions),
    limits: convertKeysToSnakeCase(spec.limits),
    isolation,
    ui,
    approve,
    guard: plugin.isGuard,
    digest: plugin.digest ?? null,
    integrity: plugin.integrity ?? null,
    dependencies,
    ...describeProcess(policy && !command ? buildSandboxCommand(policy) : undefined),
    kernel_rules: kernelRules ? convertKeysToSnakeCase(kernelRules) : null,
    summary: policy && !problem ? describeSandboxPolicy(policy) : [`It will not start: ${problem}`],
    ...spec.mcpServer?.kind === "url" && describeRemoteServer(spec.mcpServer),
  };
}

export function createAuditReport(
  { config, host, plan, plugins, access }: AuditInput,
  kernel: KernelFeatures,
) {
  const { modelHosts, databaseHosts, identityHosts } = listGatewayAddresses(config);
  const mode = config.sandbox.kernel;
  const kernelNotices = mode === "required" && kernel.inactiveReason
    ? [`Bulkhead will not start on this machine: sandbox.kernel is required, but ${kernel.inactiveReason}.`]
    : [];
  return {
    kernel: {
      mode,
      description: describeKernelFeatures(kernel),
      landlock_abi: kernel.landlockAbi,
      seccomp: kernel.hasSeccomp,
      protections: listKernelProtections(kernel).filter(({ isActive }) => isActive).map(({ name }) => name),
    },
    launcher: {
      args: ["--no-prompt", "--allow-all"],
      summary: [
        "It may run Deno, which equals every permission. It runs no plugin code and has no listener.",
      ],
    },
    confinement: isKernelActive(kernel)
      ? {
        ...describeProcess(buildStepCommand(host.hostPaths)),
        summary: ["It calls libc through FFI to apply the kernel rules, then becomes a sandbox without FFI."],
      }
      : null,
    gateway: {
      ...describeProcess(buildGatewayCommand(host, getGatewaySettings(config))),
      host: config.server.host,
      port: config.server.port,
      model_hosts: modelHosts,
      database_hosts: databaseHosts,
      identity_hosts: identityHosts,
      summary: [
        "It serves requests and holds the database. It cannot start a process, write the config or run plugin code.",
      ],
    },
    egress: {
      ...describeProcess(buildEgressCommand(host)),
      summary: [
        "It starts when it is needed, holds the credentials and may connect to any host. It runs no plugin code.",
      ],
    },
    connections: config.connections.map((connection) => describeConnectionConfig(connection, plugins)),
    plugins: plugins.map((plugin) => describePlugin(plugin, plugins, kernel)),
    approvals: plan.deployment.approvals.map(({ plugin, entries }) => ({ plugin, tools: entries })),
    notices: [...kernelNotices, ...plan.notices],
    access,
  };
}
