/** One user's sandbox tries to use another user's credential, with and without Deno's permissions. */
import assert from "node:assert/strict";
import { addProbe, callProbe, getEgressSocket } from "../support/egress.ts";
import { LANDLOCK_ABI, removeDenoPermissions } from "../support/kernel.ts";
import { SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { createHome, seedUsers, startServer } from "../support/server.ts";
import { startUpstream } from "../support/upstream.ts";

/** The version from which Landlock restricts Unix sockets. */
const UNIX_SOCKET_ABI = 9;

for (const layer of ["Deno's permissions", "the kernel's rules"]) {
  const isKernel = layer === "the kernel's rules";
  Deno.test({
    name: `under ${layer} alone, a user's sandbox cannot use another user's credential`,
    ignore: SKIP_WITHOUT_PROCFS,
    sanitizeOps: false,
    sanitizeResources: false,
  }, async (context) => {
    using api = await startUpstream();
    await using home = await createHome();
    await home.configure({
      sandbox: { kernel: isKernel ? "auto" : "off" },
      connections: { api: { origins: [api.origin] } },
      plugins: [await addProbe(home, "probe", { connections: ["api"] })],
    });
    const tokens = await seedUsers(home);
    if (isKernel) removeDenoPermissions(home);
    await using server = await startServer(home, { tokens });
    const [alice, bob] = [server.as("alice"), server.as("bob")];
    await alice.call("PUT", "/api/connections/api", { value: "token-of-alice" });
    await bob.call("PUT", "/api/connections/api", { value: "token-of-bob" });
    const { placeholder, pid } = await callProbe(alice, "probe", "inspect", { connection: "api" });

    await context.step("her placeholder gives him his own credential", async () => {
      await callProbe(bob, "probe", "fetch", { url: api.origin, headers: { authorization: placeholder } });
      assert.equal(api.requests.at(-1).headers.authorization, "token-of-bob");
    });

    await context.step("her socket works for her sandbox only", async () => {
      const texts = [`GET ${api.origin}/ HTTP/1.1\r\nhost: a\r\nauthorization: ${placeholder}\r\n\r\n`];
      const payload = { path: getEgressSocket(pid), texts };
      assert.match((await callProbe(alice, "probe", "raw", payload)).answers[0], /^HTTP\/1.1 200/);
      assert.equal(api.requests.at(-1).headers.authorization, "token-of-alice");
      const { error = "" } = await callProbe(bob, "probe", "raw", payload);
      const kernelError = LANDLOCK_ABI >= UNIX_SOCKET_ABI ? /^PermissionDenied/ : /^$/;
      assert.match(error, isKernel ? kernelError : /^NotCapable/);
    });
  });
}
