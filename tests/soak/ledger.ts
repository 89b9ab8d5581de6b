/** The writes that the server has acknowledged. */
import { LOST_WRITE, readOkBody } from "./findings.ts";

export async function readStore(user, plugin, options = {}) {
  const stored = new Map();
  let cursor = null;
  do {
    const page = await readOkBody(user.action(plugin, "list", { ...options, cursor, limit: 400 }));
    for (const { key, value } of page.items) stored.set(key, value);
    cursor = page.cursor;
  } while (cursor !== null);
  return stored;
}

export function createLedger() {
  const writes = [];
  return {
    add: (write) => writes.push(write),
    /** Returns how many writes it looked for. Two transactions that took the same number show as one lost. */
    async verify(server, findings) {
      for (const scope of Map.groupBy(writes, ({ name, plugin }) => `${name} ${plugin}`).values()) {
        const stored = await readStore(server.as(scope[0].name), scope[0].plugin);
        for (const write of scope) {
          if (stored.get(write.key) !== write.token) findings.add(LOST_WRITE, JSON.stringify(write));
        }
      }
      return writes.length;
    },
  };
}
