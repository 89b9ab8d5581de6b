/** Calls of users whose OAuth tokens are all due for a refresh. The provider is `oidc-provider`, in this process. */
import assert from "node:assert/strict";
import { connectOAuth, createClientEntry, startOAuthProvider, startService } from "../support/credentials.ts";
import { sleep } from "../support/server.ts";
import { createSignedInClient } from "../support/visitor.ts";
import { createNumberedNames, DATABASES, startDeployment } from "./deployment.ts";
import { measureRounds, printGrowthTable } from "./measure.ts";
import { measureWithCpu } from "./process_tree.ts";

const USERS = createNumberedNames("user", 30);
/** A token is due for a refresh after half of its lifetime. */
const TOKEN_LIFETIME_SECONDS = 4;

async function benchDatabase(database) {
  await using cleanup = new AsyncDisposableStack();
  const service = cleanup.use(startService());
  const provider = cleanup.use(await startOAuthProvider());
  const { url, as, pids } = await startDeployment(cleanup, database, {
    users: USERS,
    basePlugins: [createClientEntry("calendar", service)],
    config: {
      connections: { calendar: { origins: [service.origin], oauth2: provider.config } },
      sandbox: { max_processes: 2 * USERS.length },
    },
  });
  provider.serveClient(url);
  provider.tokenLifetimeSeconds = TOKEN_LIFETIME_SECONDS;
  for (const account of USERS) {
    await connectOAuth(await createSignedInClient(url, account), "calendar", { form: { account } });
    // This starts the user's process.
    await service.receiveToken(as(account), "calendar");
  }

  function measureCalls(users) {
    const measureCall = () =>
      measureWithCpu(
        pids,
        () => Promise.all(users.map((user) => service.receiveToken(as(user), "calendar"))),
      );
    return measureRounds({
      async "with a refresh"() {
        await sleep(TOKEN_LIFETIME_SECONDS * 1000 / 2);
        const refreshCount = provider.countRefreshes();
        const sample = await measureCall();
        assert.equal(provider.countRefreshes() - refreshCount, users.length);
        return sample;
      },
      "with a valid token": measureCall,
    });
  }
  printGrowthTable(`An action with one request, by all users at once, on ${database}`, {
    "3 users": await measureCalls(USERS.slice(0, 3)),
    "30 users": await measureCalls(USERS),
  });
}

export async function benchRefresh() {
  for (const database of DATABASES) await benchDatabase(database);
}
