import type { AgentListing } from "../../protocol/http/threads.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import type { Authorize } from "../authorization/authorize.ts";
import type { Catalog } from "../plugins/catalog.ts";
import { findModel } from "./model_selection.ts";

/** The agents and models that `principal` may use. */
export function createAgentListing(
  catalog: Catalog,
  authorize: Authorize,
  principal: Principal,
): AgentListing {
  const agents = Object.keys(catalog.agents).filter((name) =>
    authorize(principal, "list", { kind: "agent", name })
  );
  const models = catalog.models.filter(({ key }) =>
    authorize(principal, "list", { kind: "model", name: key })
  );
  const findAgentModel = (agent: string) =>
    agents.includes(agent) ? findModel({ ...catalog, models }, { agent }) : undefined;
  return {
    model: findAgentModel("default")?.name ?? null,
    agents,
    models: models.map(({ key }) => key),
    agent_models: Object.fromEntries(agents.map((agent) => [agent, findAgentModel(agent)?.key ?? null])),
  };
}
