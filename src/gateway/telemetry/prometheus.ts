import type { ProcessReport } from "../../protocol/ipc/control.ts";
import { sumMemoryBytes } from "../plugins/extension_status.ts";
import type { ManagedPlugin } from "../plugins/managed_plugin.ts";
import { LATENCY_BUCKETS } from "./metrics.ts";
import type { EventMetrics } from "./event_metrics.ts";

type Sample = [suffix: string, labels: Record<string, string>, value: number];

function renderFamily(name: string, type: string, help: string, samples: Sample[]): string {
  const lines = samples.map(([suffix, labels, value]) => {
    const pairs = Object.entries(labels).map(([key, text]) =>
      `${key}="${text.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`
    );
    return `${name}${suffix}{${pairs}} ${value}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

function renderEventFamily({ counts }: EventMetrics): string {
  const samples = [...counts].flatMap(([type, countsByOutcome]) =>
    [...countsByOutcome].map(([outcome, count]): Sample => ["", { type, outcome }, count])
  );
  return renderFamily("bulkhead_events_total", "counter", "Events, by type and outcome.", samples);
}

function renderModelFamilies({ usageByModel }: EventMetrics): string[] {
  const totals = [...usageByModel.values()];
  const tokens = totals.flatMap((total) =>
    (["input", "cached", "output"] as const).map((
      kind,
    ): Sample => ["", { model: total.model, kind }, total[`${kind}_tokens`]])
  );
  const costs = totals.flatMap(({ model, cost }): Sample[] =>
    cost === undefined ? [] : [["", { model }, cost]]
  );
  return [
    renderFamily(
      "bulkhead_model_tokens_total",
      "counter",
      "Tokens, by model. Input includes cached.",
      tokens,
    ),
    renderFamily(
      "bulkhead_model_cost_total",
      "counter",
      "Cost, in the currency of the model's price.",
      costs,
    ),
  ];
}

/** The metrics, in Prometheus's text format. */
export function renderMetrics(
  plugins: readonly ManagedPlugin[],
  reports: ProcessReport[],
  eventMetrics: EventMetrics,
): string {
  const calls = plugins.flatMap(({ spec, dispatcher: { metrics } }) =>
    Object.entries(metrics.calls).map(([kind, stats]) => ({ labels: { plugin: spec.name, kind }, ...stats }))
  );
  const outcomes = calls.flatMap(({ labels, outcomes }) =>
    Object.entries(outcomes).map(([outcome, count]): Sample => ["", { ...labels, outcome }, count])
  );
  const latencies = calls.flatMap(({ labels, buckets, seconds }): Sample[] => {
    let count = 0;
    const cumulative = buckets.map((inBucket, index): Sample => [
      "_bucket",
      { ...labels, le: `${LATENCY_BUCKETS[index] ?? "+Inf"}` },
      count += inBucket,
    ]);
    return [...cumulative, ["_sum", labels, seconds], ["_count", labels, count]];
  });
  const listings = plugins.map((plugin) => plugin.getListing());
  const samplePlugins = (getValue: (listing: typeof listings[number]) => number) =>
    listings.map((listing): Sample => ["", { plugin: listing.name }, getValue(listing)]);
  const reportsByPlugin = Map.groupBy(reports, ({ plugin }) => plugin);
  const sampleProcesses = (getValue: (reports: ProcessReport[]) => number) =>
    samplePlugins(({ name }) => getValue(reportsByPlugin.get(name) ?? []));
  const failures = plugins.flatMap(({ spec, dispatcher: { metrics } }) =>
    [...metrics.failureCounts].map(([kind, count]): Sample => ["", { plugin: spec.name, kind }, count])
  );
  return [
    renderFamily("bulkhead_plugin_calls_total", "counter", "Calls into plugins, by outcome.", outcomes),
    renderFamily(
      "bulkhead_plugin_call_duration_seconds",
      "histogram",
      "Time until the caller was answered.",
      latencies,
    ),
    renderFamily(
      "bulkhead_plugin_restarts_total",
      "counter",
      "Processes replaced after a failure.",
      samplePlugins((listing) => listing.restarts),
    ),
    renderFamily(
      "bulkhead_plugin_process_failures_total",
      "counter",
      "Replaced processes, by cause.",
      failures,
    ),
    renderFamily(
      "bulkhead_plugin_processes",
      "gauge",
      "Sandbox processes.",
      sampleProcesses(({ length }) => length),
    ),
    renderFamily(
      "bulkhead_plugin_cpu_cores",
      "gauge",
      "CPU use of the plugin's processes over the last 10 s.",
      sampleProcesses((reports) => reports.reduce((total, { cpuPercent }) => total + cpuPercent / 100, 0)),
    ),
    renderFamily(
      "bulkhead_plugin_up",
      "gauge",
      "1 while the plugin is running or idle.",
      samplePlugins((listing) => +(listing.state === "running" || listing.state === "idle")),
    ),
    renderFamily(
      "bulkhead_plugin_memory_bytes",
      "gauge",
      "Resident memory of the plugin's processes.",
      sampleProcesses(sumMemoryBytes),
    ),
    renderFamily("bulkhead_gateway_memory_bytes", "gauge", "Resident memory of the gateway.", [[
      "",
      {},
      Deno.memoryUsage().rss,
    ]]),
    ...renderModelFamilies(eventMetrics),
    renderEventFamily(eventMetrics),
  ].join("");
}
