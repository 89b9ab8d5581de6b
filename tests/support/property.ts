import * as fc from "fast-check";

const runs = Deno.env.get("FUZZ_RUNS");

/** Checks a fast-check property: short and seeded by default, long and random under `deno task fuzz`. */
export async function assertProperty(property) {
  await fc.assert(
    property,
    runs ? { numRuns: Number(runs), plugins: [fc.interruptAfterTimeLimit(10_000)] } : { seed: 2027 },
  );
}

/** Strings that are concatenations of `units`. */
export const createStringArbitrary = (...units) => fc.string({ unit: fc.constantFrom(...units) });
