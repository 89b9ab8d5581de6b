/** Compares two `AccessListing`s. A kind with no rule of its own is compared by equality, so that any new value fails. */
import { coversAddress, parseAddress } from "../../launcher/policy/addresses.ts";
import { containsPath } from "../../lib/fs/paths.ts";
import { isLocalDestination } from "../../lib/loopback.ts";
import { createNameMatcher } from "../../lib/text/name_pattern.ts";
import type { AccessListing, Subject } from "./access.ts";
import { expandAbbreviation, type PathRoots } from "./path_roots.ts";
import { coversRestriction } from "./role_restrictions.ts";

export interface AccessChanges {
  widened: string[];
  narrowed: string[];
  /** Changed digests and dependencies. */
  code: string[];
}

/** A baseline may have any key, such as `constructor`. */
function getOwnValue<Value>(values: Record<string, Value>, key: string): Value | undefined {
  return Object.hasOwn(values, key) ? values[key] : undefined;
}

function coversHost(outer: string, inner: string): boolean {
  const [grant, target] = [parseAddress(outer), parseAddress(inner)];
  if (!grant || !target) return false;
  // `coversAddress` treats all local addresses as one, but each may have a different service.
  return coversAddress(grant, target) && (!isLocalDestination(target.host) || grant.host === target.host);
}

/** Each value is `PLUGIN: PATTERN`. A name may be local to its plugin, so only `*` covers another plugin's list. */
function coversApproval(outer: string, inner: string): boolean {
  const [outerPlugin, outerPattern = ""] = outer.split(/: (.*)/s);
  const [innerPlugin, innerPattern = ""] = inner.split(/: (.*)/s);
  return outerPattern === "*" ||
    outerPlugin === innerPlugin && createNameMatcher([outerPattern], { ignoreCase: true })(innerPattern);
}

/** Whether `outer` includes everything that `inner` grants or restricts. */
function coversValue(kind: string, outer: string, inner: string, roots: PathRoots): boolean {
  if (outer === inner) return true;
  switch (kind) {
    case "read":
    case "write":
    case "execute":
    case "skills":
      return containsPath(expandAbbreviation(outer, roots), expandAbbreviation(inner, roots));
    case "source":
      return expandAbbreviation(outer, roots) === expandAbbreviation(inner, roots);
    case "net":
    case "identity_hosts":
      return coversHost(outer, inner);
    case "approve":
      return coversApproval(outer, inner);
    case "tool_groups":
      return createNameMatcher([outer])(inner);
    case "roles":
    case "tools":
    case "tool_roles":
    case "model_roles":
      return coversRestriction(kind, outer, inner);
    case "token_max_days":
      return Number(outer) <= Number(inner);
    case "token_pre_approved":
      return outer === "nobody";
    case "kernel":
      return outer === "required";
    case "ui":
      return outer === "trusted";
    case "trust":
      return outer === "always";
    default:
      return false;
  }
}

export function compareAccess(
  baseline: AccessListing,
  current: AccessListing,
  roots: PathRoots,
): AccessChanges {
  /** Returns `KIND: VALUE` for each value of `values` that no value of `others` covers. */
  const listUncovered = (values: Subject["grants"], others: Subject["grants"]) =>
    Object.entries(values).flatMap(([kind, items]) =>
      items.filter((item) =>
        !getOwnValue(others, kind)?.some((other) => coversValue(kind, other, item, roots))
      )
        .map((item) => `${kind}: ${item}`)
    );
  const changes: AccessChanges = { widened: [], narrowed: [], code: [] };
  for (const name of new Set([...Object.keys(current.subjects), ...Object.keys(baseline.subjects)])) {
    const [before, after] = [getOwnValue(baseline.subjects, name), getOwnValue(current.subjects, name)];
    const addChanges = (list: string[], verb: string, items: string[]) =>
      list.push(...items.map((item) => `${name} ${verb} ${item}`));
    if (!after) changes.narrowed.push(`${name} is removed`);
    else if (!before) {
      changes.widened.push(`${name} is new`);
      addChanges(changes.widened, "gains", listUncovered(after.grants, {}));
    } else {
      addChanges(changes.widened, "gains", listUncovered(after.grants, before.grants));
      addChanges(changes.widened, "no longer has", listUncovered(before.restrictions, after.restrictions));
      addChanges(changes.narrowed, "no longer has", listUncovered(before.grants, after.grants));
      addChanges(changes.narrowed, "now has", listUncovered(after.restrictions, before.restrictions));
      addChanges(changes.code, "had", listUncovered(before.code, after.code));
      addChanges(changes.code, "now has", listUncovered(after.code, before.code));
    }
  }
  return changes;
}
