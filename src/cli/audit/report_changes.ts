import { printLines } from "../session.ts";
import type { AccessChanges } from "./compare_access.ts";

const formatList = (heading: string, items: string[]) =>
  items.length > 0 ? [heading, ...items.map((item) => `  ${item}`)] : [];

/** Prints every change. Throws if access has grown or, with `isStrict`, if any plugin's code has changed. */
export function reportAccessChanges(
  { widened, narrowed, code }: AccessChanges,
  baselinePath: string,
  isStrict: boolean,
): void {
  const lines = [
    ...formatList("More access:", widened),
    ...formatList("Less access:", narrowed),
    ...formatList("Changed code:", code),
  ];
  if (lines.length > 0) printLines(...lines);
  const advice = 'If that is intended, review "bulkhead audit" and save a new baseline with --json.';
  if (widened.length > 0) throw new Error(`Access has grown since ${baselinePath}. ${advice}`);
  if (isStrict && code.length > 0) {
    throw new Error(`Plugin code has changed since ${baselinePath}. ${advice}`);
  }
  printLines(`No access has grown since ${baselinePath}.`);
}
