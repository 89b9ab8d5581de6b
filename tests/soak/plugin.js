/** Every plugin of the soak. Its replies identify the token, plugin and user. This file is also its browser asset. */
import { storeBackend } from "bulkhead";

const leakedValues = [];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** One call in fifty goes wrong in the way that `--defect` names. */
const DEFECTS = {
  crossed: (reply) => reply.token = "another call's",
  error() {
    throw new Error("A defect.");
  },
  unanswered: () => sleep(45_000),
  memory: () => leakedValues.push(new Uint8Array(16 << 20).fill(1)),
  descriptors: () => leakedValues.push(Array.from({ length: 40 }, () => Deno.openSync(import.meta.filename))),
};

const FAULTS = {
  spin() {
    while (true);
  },
  hang: () => new Promise(() => {}),
  hog() {
    while (true) leakedValues.push(new Uint8Array(1 << 20).fill(1));
  },
};

export function install(host, { name, guards, connection, origin, defects = [], version }) {
  let calls = 0;
  let firstUserId;
  const isDefective = () => ++calls % 50 === 0;

  async function echo({ token, waitMs }, { principal }) {
    // Replies then leave in another order than their calls came.
    if (waitMs) await sleep(waitMs);
    firstUserId ??= principal.userId;
    // A per-user process names its first user, so a second user's call gets an incorrect reply.
    const reply = { token, plugin: name, user: connection === "personal" ? firstUserId : principal.userId };
    if (isDefective()) { for (const defect of defects) await DEFECTS[defect]?.(reply); }
    return reply;
  }

  /** Requests `path` of the upstream with the credential of `connection`. */
  async function requestUpstream(path, { principal }) {
    const authorization = `Bearer ${host.getCredential(connection)}`;
    const response = await fetch(origin + path, {
      headers: { authorization, "x-owner": connection === "team" ? "team" : principal.userId },
    });
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    return await response.json();
  }

  const actions = {
    ...FAULTS,
    echo,
    about: () => ({ pid: Deno.pid, version }),
    set: ({ key, token }, { store }) =>
      defects.includes("lost") && isDefective() ? null : store.set(key, token),
    get: ({ key }, { store }) => store.get(key),
    list: ({ shared, ...options }, context) => context[shared ? "sharedStore" : "store"].list(options),
    request: ({ token }, context) => requestUpstream(`/echo/${token}`, context),
    /** Blocks the thread for long enough that a pool grows. */
    block(input, context) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
      return echo(input, context);
    },
    /** Increments the counter, and stores `token` under the new value. */
    count: ({ token }, { store }) =>
      store.transaction(async (tx) => {
        const count = (await tx.get("count") ?? 0) + 1;
        await tx.set("count", count);
        await tx.set(`receipt/${count}`, token);
        return `receipt/${count}`;
      }),
  };
  host.plugin({
    namespace: name,
    title: name,
    enabled: true,
    frontend: { module: `${name}.v1`, root: import.meta.dirname },
    backend: Object.entries(actions).map(([name, handler]) => ({ name, handler })),
  });
  const tool = { description: "Echoes.", inputSchema: { type: "object" }, handler: echo };
  host.registerTool({ ...tool, name: `echo_${name}` });
  host.registerTool({ ...tool, name: `ask_${name}`, approval: "required" });
  host.registerBackendRoute(`/${name}/`, storeBackend());
  if (connection) {
    host.registerSchedule({
      name: "tick",
      cron: "* * * * * *",
      scope: connection === "team" ? "shared" : "per_user",
      async handler(context) {
        const startedAt = await requestUpstream(`/started_at/${name}`, context);
        // The store accepts this only during the call, so `startedAt` is that of this run.
        const recordRun = () => context.store.set(`run/${crypto.randomUUID()}`, startedAt);
        await recordRun();
        if (defects.includes("repeated")) await recordRun();
      },
    });
    host.registerWebhook({
      name: "write",
      scope: "per_user",
      async handler(request, context) {
        const input = await request.json();
        await context.store.set(`delivered/${input.token}`, input.token);
        return Response.json(await echo(input, context));
      },
    });
  }
  if (!guards) return;
  const passThrough = (input, next) => next(input);
  host.registerMiddleware({
    name,
    beforeModel: ({ messages }) => ({ messages }),
    afterModel() {},
    wrapModelCall: passThrough,
    wrapToolCall: passThrough,
  });
}
