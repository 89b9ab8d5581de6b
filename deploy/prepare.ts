/** The build step of an image or a hosted deployment. On an outdated Deno it fetches the tested one first. */
import { isDenoOutdated } from "../src/launcher/deno_version.ts";
import { fetchTestedDeno, spawnTestedDeno } from "./tested_deno.ts";

if (isDenoOutdated()) {
  await fetchTestedDeno();
  Deno.exit((await spawnTestedDeno("fill_caches.ts", []).status).code);
}
await import("./fill_caches.ts");
