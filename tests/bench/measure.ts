/** Measures alternatives in interleaved rounds, so that drift in the machine's speed affects them equally. */
import assert from "node:assert/strict";

export const SECONDS = Number(Deno.env.get("BENCH_SECONDS") ?? 2);
export const ROUNDS = Number(Deno.env.get("BENCH_ROUNDS") ?? 3);
const SAMPLE_DURATION_MS = 100;

export const getMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/**
 * `alternatives` maps names to functions that each return one sample; an `undefined` function is skipped. Returns
 * each name's samples in round order, without those of a first round that warms up.
 */
export async function measureRounds(alternatives, roundCount = ROUNDS) {
  const entries = Object.entries(alternatives).filter(([, measure]) => measure);
  const samples = Object.fromEntries(entries.map(([name]) => [name, []]));
  for (let round = 0; round <= roundCount; round++) {
    for (const [name, measure] of entries) {
      const sample = await measure();
      if (round > 0) samples[name].push(sample);
    }
  }
  return samples;
}

/** For each round, the sample of `numerators` over the largest sample of that round in `denominatorSeries`. */
export function computeRatios(numerators, ...denominatorSeries) {
  const available = denominatorSeries.filter(Boolean);
  if (available.length === 0) return [];
  return numerators.map((value, round) => value / Math.max(...available.map((series) => series[round])));
}

export async function measureMs(operation) {
  const startedAt = performance.now();
  await operation();
  return performance.now() - startedAt;
}

/** Repeats `operation` for `SAMPLE_DURATION_MS`. A number that it returns replaces its measured duration. */
export async function measureMedianMs(operation) {
  const durations = [];
  for (const end = performance.now() + SAMPLE_DURATION_MS; performance.now() < end;) {
    let result;
    const elapsedMs = await measureMs(async () => result = await operation());
    durations.push(typeof result === "number" ? result : elapsedMs);
  }
  return getMedian(durations);
}

/** Lua that replaces `{index}` in the body with each request's number, and reports a response without `expected`. */
const createCheckedScript = (expected) => `
local head, tail = wrk.body:match("^(.-){index}(.*)$")
local index = 0
function request() index = index + 1; return wrk.format(nil, nil, nil, head .. index .. tail) end
function response(status, headers, body)
  if not body:find([==[${expected}]==], 1, true) then print("Unexpected response"); wrk.thread:stop() end
end`;

/** Returns requests a second. Throws if any request failed. With `expected`, `body` must contain `{index}`. */
export async function runWrk(
  { url, headers = {}, body = undefined, connections = 64, expected = undefined, seconds = SECONDS },
) {
  const script = await Deno.makeTempFile({ suffix: ".lua" });
  try {
    await Deno.writeTextFile(
      script,
      body === undefined
        ? ""
        : `wrk.method = "POST"\nwrk.body = [==[${body}]==]${expected ? createCheckedScript(expected) : ""}`,
    );
    const headerArgs = Object.entries({ "content-type": "application/json", ...headers })
      .flatMap((pair) => ["-H", pair.join(": ")]);
    const args = [
      "-t1",
      `-c${connections}`,
      `-d${seconds}s`,
      "--timeout=10s",
      "-s",
      script,
      ...headerArgs,
      url,
    ];
    const output = new TextDecoder().decode((await new Deno.Command("wrk", { args }).output()).stdout);
    assert.doesNotMatch(output, /Non-2xx|Socket errors|Unexpected response/);
    return Number(output.match(/Requests\/sec:\s+(\S+)/)[1]);
  } finally {
    await Deno.remove(script);
  }
}

const formatNumber = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export function formatRange(samples) {
  const [min, max, median] = [Math.min(...samples), Math.max(...samples), getMedian(samples)].map(
    formatNumber,
  );
  return samples.length === 1 ? median : `${min} to ${max} (median ${median})`;
}

/**
 * Prints the range of each series in `samples`, and of each of `derivedSeries`: `[name, values]`, optionally
 * followed by "≥" or "≤" and a target for the median. A series with no values is omitted.
 */
export function printReport(title, unit, samples, ...derivedSeries) {
  console.log(`${title} (${unit})`);
  for (const [name, values, relation, target] of [...Object.entries(samples), ...derivedSeries]) {
    if (values.length === 0) continue;
    const isMet = relation === "≥" ? getMedian(values) >= target : getMedian(values) <= target;
    const verdict = relation ? `; target ${relation} ${target}: ${isMet ? "met" : "MISSED"}` : "";
    console.log(`    ${name}: ${formatRange(values)}${verdict}`);
  }
}

/**
 * Prints a row for each operation, with its durations and median CPU time at two sizes. `samplesBySize` maps the name
 * of each size, the smaller first, to a result of `measureRounds` whose samples are `{ ms, cpuMs }`.
 */
export function printGrowthTable(title, samplesBySize) {
  const [[baseSize, base], [largeSize, large]] = Object.entries(samplesBySize);
  const rows = Object.keys(base).map((name) => {
    const pick = (field) => [base, large].map((samples) => samples[name].map((sample) => sample[field]));
    const [baseMs, largeMs] = pick("ms");
    return [name, {
      [baseSize]: formatRange(baseMs),
      [largeSize]: formatRange(largeMs),
      ratio: formatNumber(getMedian(largeMs) / getMedian(baseMs)),
      "server CPU": pick("cpuMs").map((values) => formatNumber(getMedian(values))).join("; "),
    }];
  });
  console.log(`${title} (ms)`);
  console.table(Object.fromEntries(rows));
}
