/** The upper bound: the handler in the server's own process, behind the cheapest token check there is. */
import { Hono } from "hono";

const actions = { echo: (payload) => payload };
const app = new Hono();

app.post("/api/plugins/:namespace/actions/:name", async (c) => {
  if (c.req.header("authorization") !== "Bearer peer") {
    return c.json({ detail: "Authentication required." }, 401);
  }
  return c.json(await actions[c.req.param("name")](await c.req.json()));
});

Deno.serve({ hostname: "127.0.0.1", port: Number(Deno.args[0]) }, app.fetch);
