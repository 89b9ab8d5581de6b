/** The rules of `registerSchedule` and `registerWebhook`. The sandbox applies them, and the gateway again. */
import { assertCondition, type AssertRule, createRuleAssertion, getErrorMessage } from "../../lib/errors.ts";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { quoteValue } from "../../lib/text/escape.ts";
import type { RegistrationGrant } from "../deployment.ts";
import { matchesPattern } from "./contribution_rules.ts";
import { compileCron } from "./cron.ts";
import type { ScheduleInfo, TriggerInfo } from "./types.ts";

type TriggerKind = "schedule" | "webhook";

const NAME_PATTERN = /^[a-z][a-z0-9_-]{0,63}$/;
/** Excludes ":", with which croner reads the text as one date. */
const CRON_PATTERN = /^[\w*,/?#+-]{1,200}( [\w*,/?#+-]{1,200}){4,5}$/;

function parseTrigger(kind: TriggerKind, value: unknown, grants: readonly RegistrationGrant[]): TriggerInfo {
  assertCondition(
    grants.includes(`${kind}s`),
    `To register a ${kind}, the plugin's entry needs permissions: { triggers: [${kind}s] }`,
  );
  assertCondition(isObject(value), `A ${kind} must be an object with a handler function`);
  const { name, scope = "shared" } = value;
  const assertRule: AssertRule = createRuleAssertion(`Invalid ${kind} ${quoteValue(name)}`);
  assertRule(matchesPattern(name, NAME_PATTERN), `the name must match ${NAME_PATTERN.source}`);
  assertRule(
    scope === "shared" || scope === "per_user",
    `scope must be "shared" or "per_user", not ${quoteValue(scope)}`,
  );
  return { name, scope };
}

function isTimeZone(name: string): boolean {
  try {
    return Boolean(Temporal.Now.zonedDateTimeISO(name)) && /^[a-z][\w/+-]*$/i.test(name);
  } catch {
    return false;
  }
}

/** Returns why the expression cannot be scheduled, if it cannot. */
function getCronError(cron: string, timezone: string): string | undefined {
  try {
    if (compileCron({ cron, timezone })(Date.now()) === undefined) return "matches no date";
  } catch (error) {
    return `is invalid: ${getErrorMessage(error).replace(/^CronPattern: /, "")}`;
  }
}

export function parseSchedule(value: unknown, grants: readonly RegistrationGrant[]): ScheduleInfo {
  const trigger = parseTrigger("schedule", value, grants);
  const { cron: rawCron, timezone = "UTC" } = value as JsonObject;
  const cron = typeof rawCron === "string" ? rawCron.trim().replace(/\s+/g, " ") : rawCron;
  const assertRule: AssertRule = createRuleAssertion(`Invalid schedule "${trigger.name}"`);
  assertRule(
    matchesPattern(cron, CRON_PATTERN),
    `cron must have five fields, such as "0 * * * *", or six with seconds first, not ${quoteValue(cron)}`,
  );
  assertRule(
    typeof timezone === "string" && isTimeZone(timezone),
    `timezone must be an IANA time zone, such as "Europe/Oslo", not ${quoteValue(timezone)}`,
  );
  const cronError = getCronError(cron, timezone);
  assertRule(cronError === undefined, `cron ${quoteValue(cron)} ${cronError}`);
  return { ...trigger, cron, timezone };
}

export function parseWebhook(value: unknown, grants: readonly RegistrationGrant[]): TriggerInfo {
  return parseTrigger("webhook", value, grants);
}

export function assertUniqueTriggers(kind: TriggerKind, triggers: readonly TriggerInfo[]): void {
  const names = triggers.map(({ name }) => name);
  const duplicate = names.find((name, index) => names.indexOf(name) !== index);
  assertCondition(duplicate === undefined, `This plugin already has a ${kind} named "${duplicate}"`);
}
