/** The outside service of the soak's connections. It checks the credential of every request. */
import { CROSSED_CREDENTIAL, readOkBody } from "./findings.ts";

/** `owner` is a user id, or `team` for the shared connection. */
export const getSecret = (owner) => `secret-of-${owner}`;

/** `/started_at/PLUGIN` answers with the start of the current run of that plugin's schedule, which a handler lacks. */
export function startCheckingUpstream(findings, getAdmin) {
  const server = Deno.serve({
    hostname: "127.0.0.1",
    port: 0,
    onListen() {},
    onError: (error) => new Response(error.message, { status: 502 }),
  }, async ({ url, headers }) => {
    const [owner, authorization] = [headers.get("x-owner"), headers.get("authorization")];
    if (authorization !== `Bearer ${getSecret(owner)}`) {
      findings.add(CROSSED_CREDENTIAL, `A request for ${owner} had "${authorization}".`);
    }
    const [, route, parameter] = new URL(url).pathname.split("/");
    if (route === "echo") return Response.json({ token: parameter, owner });
    const schedules = await readOkBody(getAdmin().get("/api/admin/schedules"));
    return Response.json(schedules.find(({ plugin }) => plugin === parameter).last_run.started_at);
  });
  return { origin: `http://127.0.0.1:${server.addr.port}`, [Symbol.asyncDispose]: () => server.shutdown() };
}
