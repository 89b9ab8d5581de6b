import type { AgentListing, AgentSelection } from "../../../protocol/http/threads.ts";

type Selection = Required<AgentSelection>;

/**
 * The agent and model of the next run. `model` is `null` for the agent's own. A thread's agent is never replaced
 * silently, even if it is no longer listed, because another one may have more tools.
 */
export function resolveSelection(chosen: Selection | null, listing: AgentListing | undefined): Selection {
  const { agent, model } = chosen ?? { agent: "default", model: null };
  if (!listing) return { agent, model };
  if (agent === "default" && !listing.agents.includes(agent)) {
    return { agent: listing.agents[0] ?? agent, model: null };
  }
  const ownModel = listing.agent_models[agent];
  if (model !== null && listing.models.includes(model)) {
    return { agent, model: model === ownModel ? null : model };
  }
  // A single model has no picker in which to replace one that was removed.
  if (model !== null && listing.models.length > 1) return { agent, model };
  return { agent, model: ownModel === null ? listing.models[0] ?? null : null };
}
