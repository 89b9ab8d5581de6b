/** `deno run delay_proxy.ts PORT DELAY_MS`: forwards loopback connections to PORT, delaying each direction. */
import { connect, createServer } from "node:net";

const [port, delayMs] = Deno.args.map(Number);

function forwardWithDelay(source, destination) {
  source.on("data", (chunk) => setTimeout(() => destination.write(chunk), delayMs));
  source.on("close", () => setTimeout(() => destination.destroy(), delayMs));
  source.on("error", () => {});
}

const server = createServer({ noDelay: true }, (client) => {
  const upstream = connect({ host: "127.0.0.1", port, noDelay: true });
  forwardWithDelay(client, upstream);
  forwardWithDelay(upstream, client);
}).listen(0, "127.0.0.1", () => console.log(server.address().port));

// It ends with its parent.
await new Response(Deno.stdin.readable).text();
Deno.exit();
