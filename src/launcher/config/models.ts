/** The `models` section, its short form `model`, and the agents' references to them. */
import * as z from "zod";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import type { Deployment, ModelConfig, ProviderName } from "../../protocol/deployment.ts";
import { rejectEmptyKeys, roleRuleSchema } from "./access.ts";
import { baseUrlSchema } from "./sections.ts";
import * as v from "./values.ts";

/** `openai-compatible` has none: it would send conversations to a host that the operator did not choose. */
const DEFAULT_BASE_URLS: Record<ProviderName, string | undefined> = {
  "openai-compatible": undefined,
  openai: "https://api.openai.com/v1",
  anthropic: "https://api.anthropic.com/v1",
  google: "https://generativelanguage.googleapis.com/v1beta",
  azure: undefined,
  deepseek: "https://api.deepseek.com",
};
const SHORT_FORM_KEY = "default";
/** Starts with a letter, because an object does not keep integer keys in the order of the file. */
const KEY_PATTERN = /^\p{L}[\p{L}\p{M}\p{N}_.:/-]{0,99}$/u;
/** Includes the regional hosts, such as eu.api.openai.com. */
const OPENAI_HOSTNAME = /^([a-z]+\.)?api\.openai\.com$/;
const MIN_CONTEXT_TOKENS = 1024;

const priceSchema = v.createNumberSchema(0, 1_000_000, "number");

/** Expands the variables in every string. A provider's error may quote an option, so none may be a secret. */
function expandOptions(value: unknown, context: z.RefinementCtx, path: v.KeyPath = []): unknown {
  if (Array.isArray(value)) return value.map((item, index) => expandOptions(item, context, [...path, index]));
  if (isObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, expandOptions(item, context, [...path, key])]),
    );
  }
  if (typeof value !== "string" || !value.includes("$")) return value;
  const { data, error } = v.textSchema.safeParse(value);
  return error ? v.addIssue(context, error.issues[0]!.message, path) : data;
}

export const modelSchema = rejectEmptyKeys(
  ["access"],
  v.createSectionSchema({
    provider: v.createEnumSchema(...Object.keys(DEFAULT_BASE_URLS) as ProviderName[]).optional(),
    name: v.textSchema,
    baseUrl: baseUrlSchema.optional(),
    apiKey: v.secretSchema.optional(),
    timeoutSeconds: v.createNumberSchema(0.01, 86_400, "number").default(120),
    maxRetries: v.createNumberSchema(0, 10).default(2),
    maxOutputTokens: v.createNumberSchema(1, 10_000_000).optional(),
    contextTokens: v.createNumberSchema(MIN_CONTEXT_TOKENS, 100_000_000).optional(),
    images: v.booleanSchema.default(true),
    options: v.mappingSchema.transform((options, context) => expandOptions(options, context) as JsonObject),
    price: v.createSectionSchema({ input: priceSchema, cached: priceSchema.optional(), output: priceSchema })
      .transform(({ input, cached = input, output }) => ({ input, cached, output })).optional(),
    access: roleRuleSchema,
  }),
).transform((model, context) => {
  const isOpenAi = OPENAI_HOSTNAME.test(URL.parse(model.baseUrl ?? "")?.hostname ?? "");
  const provider: ProviderName = model.provider ?? (isOpenAi ? "openai" : "openai-compatible");
  const example = provider === "azure"
    ? "https://RESOURCE.openai.azure.com/openai/v1"
    : "https://api.openai.com/v1";
  const baseUrl = model.baseUrl ?? DEFAULT_BASE_URLS[provider] ??
    v.addIssue(context, `is required, such as ${example}`, ["base_url"]);
  if ((model.maxOutputTokens ?? 0) >= (model.contextTokens ?? Infinity)) {
    v.addIssue(context, "must be less than context_tokens, which includes the prompt", ["max_output_tokens"]);
  }
  return { ...model, provider, baseUrl };
});

export const modelsSchema = v.mappingSchema.superRefine((modelsByKey, context) => {
  for (const [key, model] of Object.entries(modelsByKey)) {
    if (!KEY_PATTERN.test(key)) {
      v.addIssue(context, "must start with a letter, and have up to 100 letters, digits and _ . : / -", [
        key,
      ]);
    } else if (typeof model === "string") {
      v.addIssue(context, 'must be a mapping of one model\'s settings; a single model goes under "model:"', [
        key,
      ]);
    }
  }
}).pipe(z.record(z.string(), modelSchema));

type ModelSettings = z.output<typeof modelSchema>;

/** Returns the models of either section, in the order of the file. */
export function listModels(
  model: ModelSettings | undefined,
  modelsByKey: Record<string, ModelSettings>,
): ModelConfig[] {
  const models = Object.entries(modelsByKey)
    .map(([key, settings]) => ({ key, configPath: `models.${key}`, ...settings }));
  if (!model) return models;
  if (models.length > 0) {
    throw new v.ConfigError(["model"], "model cannot be used together with models; move it into models");
  }
  return [{ key: SHORT_FORM_KEY, configPath: "model", ...model }];
}

/** Checks each agent's `model`, and sets it to the first model where it is absent. */
export function assignAgentModels(agents: Deployment["agents"], models: ModelConfig[]): Deployment["agents"] {
  const keys = models.map(({ key }) => key);
  return Object.fromEntries(
    Object.entries(agents).map(([name, agent]) => {
      if (agent.model !== undefined && !keys.includes(agent.model)) {
        const expected = keys.length > 0 ? `one of ${keys.join(", ")}` : "a key of models, which is empty";
        throw new v.ConfigError(["agents", name, "model"], `agents.${name}.model must be ${expected}`);
      }
      return [name, { ...agent, model: agent.model ?? keys[0] }];
    }),
  );
}
