/** Every other feature through each of its interfaces, at a base size and at ten times that. */
import assert from "node:assert/strict";
import { startModel } from "../support/model.ts";
import { FEATURES } from "./feature_table.ts";
import { computeRatios, formatRange, measureMedianMs, measureRounds } from "./measure.ts";
import { AGENT, DATABASES, startDeployment } from "./deployment.ts";

/** `BENCH_ONLY=grep` times only the rows whose names match. */
const ONLY = new RegExp(Deno.env.get("BENCH_ONLY") ?? "");

async function measureFeatures(database, model, rows) {
  await using cleanup = new AsyncDisposableStack();
  const startFeatureDeployment = () =>
    startDeployment(cleanup, database, { config: { model: model.config, plugins: [AGENT] } });
  const deployments = [await startFeatureDeployment(), await startFeatureDeployment()];
  for (const { unit, size, prepare, operations, anyDatabase } of FEATURES) {
    const names = Object.keys(operations).filter((name) => ONLY.test(name));
    if (names.length === 0 || anyDatabase && database !== DATABASES[0]) continue;
    await using featureCleanup = new AsyncDisposableStack();
    const [base, large] = [
      await prepare(deployments[0], size, featureCleanup),
      await prepare(deployments[1], 10 * size, featureCleanup),
    ];
    for (const name of names) {
      const createTimer = (prepared) => () => measureMedianMs(() => operations[name](prepared));
      const times = await measureRounds({ base: createTimer(base), large: createTimer(large) });
      rows[`${name}, ${database}`] = {
        "base size": `${size} ${unit}`,
        base: formatRange(times.base),
        "ten times": formatRange(times.large),
        ratio: formatRange(computeRatios(times.large, times.base)),
      };
    }
  }
}

export async function benchFeatures(cleanup) {
  const model = cleanup.use(startModel());
  model.otherwise = () => (model.script(), "Done");
  const rows = {};
  for (const database of DATABASES) await measureFeatures(database, model, rows);
  assert.notDeepEqual(rows, {}, "BENCH_ONLY matches no row.");
  console.log("Features (ms at the base size and at ten times that; the ratio should stay under 10):");
  console.table(rows);
}
