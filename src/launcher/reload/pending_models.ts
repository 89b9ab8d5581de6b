/** The gateway's network permission is fixed at its start, so a model at a new address has to wait for a restart. */
import type { Deployment, ModelConfig } from "../../protocol/deployment.ts";
import { getUrlAddress } from "../policy/addresses.ts";

type ModelSelection = Pick<Deployment, "models" | "agents">;

/**
 * Returns `next` without the models whose address is not in `allowedAddresses`, and a description of each. Such a
 * model keeps its `current` settings except `access`, and an agent that was switched to a new one keeps its current model. A new
 * agent gets no substitute: its conversations would go to a host that the operator did not choose for it.
 */
export function deferUnreachableModels(
  next: ModelSelection,
  current: ModelSelection,
  allowedAddresses: string[],
): ModelSelection & { pending: string[] } {
  const isReachable = ({ baseUrl }: ModelConfig) => allowedAddresses.includes(getUrlAddress(baseUrl));
  const findCurrentModel = (key?: string) => current.models.find((model) => model.key === key);
  const models = next.models.flatMap((model) => {
    if (isReachable(model)) return model;
    const currentModel = findCurrentModel(model.key);
    return currentModel ? { ...currentModel, access: model.access } : [];
  });
  const hasModel = (key?: string) => models.some((model) => model.key === key);
  const agents = { ...next.agents };
  for (const [name, agent] of Object.entries(agents)) {
    const currentModel = findCurrentModel(current.agents[name]?.model);
    if (agent.model === undefined || hasModel(agent.model) || !currentModel) continue;
    if (!hasModel(currentModel.key)) models.push(currentModel);
    agents[name] = { ...agent, model: currentModel.key };
  }
  const pending = next.models.filter((model) => !isReachable(model))
    .map(({ configPath, baseUrl }) => `${configPath} (new host ${getUrlAddress(baseUrl)})`);
  return { models, agents, pending };
}
