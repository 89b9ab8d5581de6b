/** Selects the model of a run from the current catalog, so that a reload applies from the run's next step. */
import type { ModelConfig } from "../../protocol/deployment.ts";
import { createModelClient, type ModelClient } from "../models/model_client.ts";
import type { Catalog } from "../plugins/catalog.ts";
import { NO_MODEL_MESSAGE, type RunContext, RunEndError, type Task } from "./types.ts";

/** Returns the model that the request chose, or else its agent's. */
export function findModel(
  { models, agents }: Catalog,
  { model, agent }: Pick<Task, "model" | "agent">,
): ModelConfig | undefined {
  return models.find(({ key }) => key === (model ?? agents[agent]?.model));
}

/** Like `findModel`, but throws a `RunEndError` if there is none. */
export function getRunModel(
  { registry: { catalog }, task, authorize, callContext }: RunContext,
): ModelConfig {
  const model = findModel(catalog, task);
  if (model && authorize(callContext.principal, "list", { kind: "model", name: model.key })) return model;
  const detail = task.model ? `The model "${task.model}" is no longer configured.` : NO_MODEL_MESSAGE;
  throw new RunEndError("failed", detail, "not_configured");
}

/** A client remembers which parameters its server rejects, so there is one for each model until a reload. */
export function createModelClientCache(): (model: ModelConfig) => ModelClient {
  const clients = new WeakMap<ModelConfig, ModelClient>();
  return (model) => clients.getOrInsertComputed(model, createModelClient);
}
