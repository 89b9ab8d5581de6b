import { assertCondition, type AssertRule, createRuleAssertion } from "../../lib/errors.ts";
import { isObject } from "../../lib/json/parse.ts";
import { quoteValue } from "../../lib/text/escape.ts";
import { isWithinLength } from "../../lib/text/length.ts";
import type { Settings, SettingsField } from "../../sdk/types/plugin_api.ts";
import type { ContributionInfo } from "./types.ts";

/** The limit is 32, including `enabled`, which the host adds. */
const MAX_FIELDS = 31;
const DEFAULT_MAX_LENGTH = 256;
const MAX_STRING_LENGTH = 4096;

export const INVALID_CONTRIBUTION = "Invalid settings contribution or namespace";
const INVALID_FIELD = "Invalid or duplicate settings field";

const isInteger = (value: unknown): value is number => Number.isSafeInteger(value);

function parseField(field: unknown, usedKeys: Set<string>): SettingsField {
  assertCondition(isObject(field), INVALID_FIELD, "a field must be an object");
  const { key, title, kind, default: value, description = "", maxLength = DEFAULT_MAX_LENGTH } = field;
  const minimum = field.minimum ?? undefined;
  const maximum = field.maximum ?? undefined;
  const assertRule: AssertRule = createRuleAssertion(INVALID_FIELD, `field ${quoteValue(key)}`);
  assertRule(typeof key === "string" && /^[a-z][a-z0-9_]{0,63}$/.test(key), "malformed key");
  assertRule(!usedKeys.has(key), "the key is already in use");
  usedKeys.add(key);
  assertRule(typeof title === "string" && title.trim() !== "", "it needs a title");
  assertRule(typeof description === "string", "the description must be a string");
  assertRule(minimum === undefined || isInteger(minimum), "minimum must be an integer");
  assertRule(maximum === undefined || isInteger(maximum), "maximum must be an integer");
  assertRule(
    isInteger(maxLength) && maxLength >= 1 && maxLength <= MAX_STRING_LENGTH,
    `maxLength must be from 1 to ${MAX_STRING_LENGTH}`,
  );
  assertRule(
    kind === "boolean" || kind === "integer" || kind === "string",
    "the kind must be boolean, integer or string",
  );
  assertRule(
    (kind === "boolean" && typeof value === "boolean") ||
      (kind === "integer" && isInteger(value) && value >= (minimum ?? value) &&
        value <= (maximum ?? value)) ||
      (kind === "string" && typeof value === "string" && isWithinLength(value, maxLength)),
    `the default must be of kind ${kind} and within its bounds`,
  );
  return { key, title, kind, default: value, description, minimum, maximum, maxLength };
}

export function parseFields(fields: unknown): SettingsField[] {
  assertCondition(
    Array.isArray(fields) && fields.length <= MAX_FIELDS,
    INVALID_CONTRIBUTION,
    `fields must be a list of at most ${MAX_FIELDS}`,
  );
  const usedKeys = new Set(["enabled"]);
  return fields.map((field) => parseField(field, usedKeys));
}

/** Returns `enabled` and the value of every field, or only of those in `keys`. */
export function getSettings({ enabled, fields }: ContributionInfo, keys?: readonly string[]): Settings {
  const selected = keys ? fields.filter(({ key }) => keys.includes(key)) : fields;
  return Object.freeze({
    enabled,
    ...Object.fromEntries(selected.map((field) => [field.key, field.default])),
  });
}
