/** The entry module for hosts in the style of Deno Deploy, which pass no flags and expect this process to listen. */
import { isDenoOutdated } from "../src/launcher/deno_version.ts";

// Deno parses the module graph of a literal specifier in advance, for which the relay would retain 40 MB.
await import(isDenoOutdated() ? "./relay.ts" : "./hosted_server.ts");
