/**
 * Reuses browser contexts between tests. A new context starts a renderer process and compiles every script again,
 * which is about 40% of a short test's CPU time.
 */

/** A blank tab keeps the context's renderer process running between tests. */
async function createEntry(context, key) {
  const blankPage = await context.newPage();
  const origins = new Set();
  context.on(
    "request",
    (request) => request.isNavigationRequest() && origins.add(new URL(request.url()).origin),
  );
  return { context, key, blankPage, origins, session: await context.newCDPSession(blankPage) };
}

/** Routes, listeners, history and session storage belong to a tab. This resets the state that outlasts it. */
async function resetEntry({ context, origins, session }, clearStorage) {
  await context.unrouteAll({ behavior: "ignoreErrors" });
  await context.setOffline(false);
  await context.clearCookies();
  await context.clearPermissions();
  if (!clearStorage) return;
  for (const origin of origins) {
    await session.send("Storage.clearDataForOrigin", { origin, storageTypes: "local_storage" });
  }
  origins.clear();
}

/**
 * `openTab(options)` returns a tab in a context that no open tab of the pool uses, and disposing of the tab returns
 * that context. `options` are Playwright's, for `createContext`. A context's `clock` cannot be reset.
 */
export function createContextPool(createContext, { clearStorage = true } = {}) {
  const idleEntries = [];

  async function acquireEntry(options) {
    const key = JSON.stringify(options);
    const index = idleEntries.findIndex((entry) => entry.key === key);
    if (index < 0) return await createEntry(await createContext(options), key);
    const [entry] = idleEntries.splice(index, 1);
    await resetEntry(entry, clearStorage);
    return entry;
  }

  async function releaseEntry(entry) {
    const pages = entry.context.pages().filter((page) => page !== entry.blankPage);
    await Promise.all(pages.map((page) => page.close()));
    idleEntries.unshift(entry);
  }

  return {
    async openTab({ viewport = undefined, permissions = undefined, ...options } = {}) {
      const entry = await acquireEntry(options);
      if (permissions) await entry.context.grantPermissions(permissions);
      const page = await entry.context.newPage();
      if (viewport) await page.setViewportSize(viewport);
      let released;
      page[Symbol.asyncDispose] = () => released ??= releaseEntry(entry);
      return page;
    },
  };
}
