/** Runs tests against two replicas that share a database, once on each kind of database. */
import { startModel } from "./model.ts";
import { createDatabaseTestSuite } from "./postgres.ts";
import { createHome, startServer } from "./server.ts";

/**
 * Returns `test(name, body)`. The tests of a file share the replicas `first` and `second`, so a test that stops a
 * replica calls `startReplica` for its own. `token` belongs to the user alice.
 */
export function createReplicaTestSuite(plugins, modelSettings = {}) {
  const test = createDatabaseTestSuite();
  const deployments = new Map();
  const resources = new AsyncDisposableStack();
  Deno.test.afterAll(() => resources.disposeAsync());

  async function startDeployment(createStorage) {
    const model = resources.use(startModel({ max_retries: 0, ...modelSettings }));
    const { url } = await createStorage();
    const config = { model: model.config, plugins, ...url && { storage: { url } } };
    const home = resources.use(await createHome({ config }));
    const token = await home.addUser("alice");
    const startReplica = async () => resources.use(await startServer(home));
    const [first, second] = await Promise.all([startReplica(), startReplica()]);
    return { model, home, token, first, second, startReplica };
  }

  return (name, body) =>
    test(
      name,
      async (createStorage) => body(await deployments.getOrInsertComputed(createStorage, startDeployment)),
    );
}
