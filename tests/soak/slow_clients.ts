/** Checks that clients that stall pin a bounded amount of the gateway's memory. */
import assert from "node:assert/strict";
import { createProbeEntry } from "../support/faults.ts";
import { findGatewayProcess } from "../support/processes.ts";
import { startBulkhead } from "../support/server.ts";
import {
  assertLargeActionSucceeds,
  LARGE_ASSET_FILES,
  openStalledDownloads,
  openStalledUploads,
} from "../support/slow_clients.ts";

const MAX_GROWTH_MB = 120;

export async function assertSlowClientMemoryIsBounded() {
  const config = { plugins: [createProbeEntry(), { use: "./large" }] };
  await using server = await startBulkhead({ config, files: LARGE_ASSET_FILES });
  for (const openClients of [openStalledUploads, openStalledDownloads]) {
    using clients = new DisposableStack();
    const baselineMb = findGatewayProcess(server).privateMb;
    await openClients(server, clients);
    await assertLargeActionSucceeds(server.as("bob"));
    const growthMb = findGatewayProcess(server).privateMb - baselineMb;
    assert.ok(growthMb < MAX_GROWTH_MB, `${openClients.name} grew the gateway by ${growthMb} MB.`);
  }
}
