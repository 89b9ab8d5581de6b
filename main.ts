import { main } from "./src/cli/main.ts";
import { exitIfDenoIsOutdated } from "./src/launcher/deno_version.ts";

exitIfDenoIsOutdated();
Deno.exit(await main(Deno.args));
