/**
 * Validates a module's metadata: its surfaces and actions. The iframe runs these parsers, and the page runs them
 * again on what the iframe sends. They return copies, so no getter of the module can run later.
 */
import { assertCondition } from "../../lib/errors.ts";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { isWithinLength, truncateCodePoints } from "../../lib/text/length.ts";
import type { PageSurface } from "../../sdk/types/browser_api.ts";
import { type Appearance, isSurfaceId } from "./protocol.ts";

export type Surface = Pick<PageSurface, "id" | "title" | "navigation">;

export interface ActionGroup {
  label: string;
  icon?: string;
  /** Only those that are available. */
  actions: { id: string; label: string; icon?: string }[];
}

export interface Description {
  icon?: string;
  surfaces: Surface[];
  /** For every locale, so that changing the locale needs no iframe. */
  actions: Record<Appearance["locale"], ActionGroup | null>;
  /** An action group was left out because it is malformed or threw. */
  hasErrors: boolean;
}

const MAX_SURFACES = 16;
const MAX_ACTIONS = 64;
const MAX_LABEL_LENGTH = 120;

function parseText(value: unknown, name: string): string {
  assertCondition(typeof value === "string" && value.trim() !== "", `${name} must be a non-empty string.`);
  return value;
}

function parseShortText(value: unknown, name: string): string {
  const label = parseText(value, name);
  assertCondition(
    isWithinLength(label, MAX_LABEL_LENGTH),
    `${name} must have at most ${MAX_LABEL_LENGTH} characters.`,
  );
  return label;
}

/** Accepts any length, and truncates to `MAX_LABEL_LENGTH`. */
const parseTruncatedText = (value: unknown, name: string) =>
  truncateCodePoints(parseText(value, name).trim(), MAX_LABEL_LENGTH).trim();

function parseIcon(value: unknown): string | undefined {
  assertCondition(value === undefined || typeof value === "string", "An icon must be a name.");
  return value && truncateCodePoints(value, MAX_LABEL_LENGTH);
}

function parseList<Item extends { id: string }>(
  value: unknown,
  name: string,
  maxLength: number,
  parseItem: (item: JsonObject) => Item,
): Item[] {
  assertCondition(
    Array.isArray(value) && value.length <= maxLength,
    `${name} must be an array of at most ${maxLength}.`,
  );
  const items = Array.from(value, (item) => {
    assertCondition(isObject(item), `${name} must contain only objects.`);
    return parseItem(item);
  });
  assertCondition(
    new Set(items.map((item) => item.id)).size === items.length,
    `${name} must have unique ids.`,
  );
  return items;
}

function parseNavigation(value: unknown): Surface["navigation"] {
  if (value === undefined) return undefined;
  assertCondition(isObject(value), "navigation must be an object.");
  return {
    label: parseShortText(value.label, "navigation.label"),
    labelZh: value.labelZh === undefined ? undefined : parseShortText(value.labelZh, "navigation.labelZh"),
    icon: parseIcon(value.icon),
  };
}

function parseSurface({ id, title, navigation }: JsonObject): Surface {
  assertCondition(
    isSurfaceId(id),
    "A surface's id must match [a-z][a-z0-9-]{0,63}.",
  );
  return {
    id,
    title: parseTruncatedText(title, "A surface's title"),
    navigation: parseNavigation(navigation),
  };
}

export function parseActionGroup(value: unknown): ActionGroup | null {
  if (value === null || value === undefined) return null;
  assertCondition(isObject(value), "An action group must be an object.");
  return {
    label: parseTruncatedText(value.label, "An action group's label"),
    icon: parseIcon(value.icon),
    actions: parseList(value.actions, "actions", MAX_ACTIONS, (action) => ({
      id: parseShortText(action.id, "An action's id"),
      label: parseTruncatedText(action.label, "An action's label"),
      icon: parseIcon(action.icon),
    })),
  };
}

export function parseDescription(value: unknown): Description {
  assertCondition(isObject(value) && isObject(value.actions), "A description must be an object.");
  return {
    icon: parseIcon(value.icon),
    surfaces: parseList(value.surfaces, "surfaces", MAX_SURFACES, parseSurface),
    actions: {
      "en-US": parseActionGroup(value.actions["en-US"]),
      "zh-CN": parseActionGroup(value.actions["zh-CN"]),
    },
    hasErrors: value.hasErrors === true,
  };
}
