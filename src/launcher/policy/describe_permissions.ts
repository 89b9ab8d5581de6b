/** Describes a `SandboxPolicy` to the operator, in `audit` and, for its grants, in the install prompt. */
import type { AgentGrant, Permissions } from "../../protocol/deployment.ts";
import type { TriggerGrant } from "../../protocol/triggers.ts";
import type { SandboxPolicy } from "./sandbox_policy.ts";
import { describeConnection } from "./egress_policy.ts";

const AGENT_GRANT_DESCRIPTIONS: Record<AgentGrant, string> = {
  middleware: "read and change every conversation, model request and tool call",
  routes: "serve the agent's files under paths that it chooses",
  replace_tools: "replace the agent's built-in tools",
};

const TRIGGER_GRANT_DESCRIPTIONS: Record<TriggerGrant, string> = {
  schedules: "run on a schedule, as itself or as each of its users, while nobody is signed in",
  webhooks:
    "answer requests from anyone who has one of its secret webhook URLs, as itself or as that URL's user",
};

/** What the grants other than `connections` allow, as phrases that follow "It can". None, when there are no grants. */
export function describePermissions(permissions: Permissions): string[] {
  const { net, read, write, env, data, sharedStore, agent } = permissions;
  return [
    ...read.map((path) => `read ${path}`),
    ...write.map((path) => `change and delete ${path}`),
    ...(permissions.execute ?? []).map((path) => `read and execute ${path}`),
    ...env.map((name) => `read the variable ${name}`),
    ...data ? ["keep files in a private directory"] : [],
    ...sharedStore ? ["pass data between users through its shared store"] : [],
    ...agent.map((grant) => AGENT_GRANT_DESCRIPTIONS[grant]),
    ...permissions.triggers.map((grant) => TRIGGER_GRANT_DESCRIPTIONS[grant]),
    ...net.map((host) => `send whatever it reads to ${host}${/:\d+$/.test(host) ? "" : " (any port)"}`),
  ];
}

/** The channels by which data can leave a sandbox that has no network access. */
function describeOutputChannels({ write, agent, triggers }: Permissions): string {
  return [
    "its answers, its browser code and its log",
    ...write.length > 0 ? ["the files that it may change"] : [],
    ...triggers.includes("webhooks") ? ["its responses to webhook requests"] : [],
    ...agent.length > 0 ? ["what it gives the agent, which may pass it to the model and to other tools"] : [],
  ].join(", and in ");
}

function describeServerPolicy(grants: Permissions, usesNpm: boolean): string[] {
  const code = usesNpm ? "its npm packages" : "its program, the system's libraries";
  return [
    `It can read ${code}, its args and env, and what its callers send it.`,
    // A server has no store. This grant only lets its users' processes share a `write` grant.
    ...describePermissions({ ...grants, sharedStore: false }).map((phrase) => `It can ${phrase}.`),
    ...grants.write.length > 0 ? ["All its users share the files that it may change."] : [],
  ];
}

/** Returns sentences that say what the sandbox can read, and where it can send it. */
export function describeSandboxPolicy(
  { grants, code, usesNpm, ui, mcpServer, egress }: SandboxPolicy,
): string[] {
  const connectionSentences =
    egress?.connections.map((connection) => `It can ${describeConnection(connection)}.`) ?? [];
  if (mcpServer) return [...describeServerPolicy(grants, usesNpm), ...connectionSentences];
  const files = code.isDirectory ? "every file in its directory" : "its own file";
  const packages = usesNpm ? "its npm packages, " : "";
  return [
    `It can read ${files} (${code.path}), ${packages}its config, its store, and what its callers send it.`,
    ...describePermissions(grants).map((phrase) => `It can ${phrase}.`),
    ...connectionSentences,
    ...grants.net.length > 0 || egress
      ? []
      : [`It has no network: what it reads can leave only in ${describeOutputChannels(grants)}.`],
    ...ui === "any_browser"
      ? ["In a browser without Connection-Allowlist, its browser code can reveal what it shows to any host."]
      : [],
    ...ui === "trusted"
      ? ["Its browser code runs in the page, and can do and send anything that the signed-in user can."]
      : [],
  ];
}
