/** Clients that stall while they send a request or receive a response. */
import assert from "node:assert/strict";

const KIB = 1024;
export const ACTION_REQUEST_LINE = "POST /api/plugins/probe/actions/nothing";

/** The files of the plugin `./large`, whose entry is a 4 MiB asset. */
export const LARGE_ASSET_FILES = {
  "large/mod.ts": `export const install = (host) =>
        host.plugin({ namespace: "large", title: "Large", frontend: { module: "large", root: import.meta.dirname } });`,
  "large/ui_manifest.json": JSON.stringify({ schema_version: 1, entry: "a.js", files: ["a.js"] }),
  "large/a.js": new Uint8Array(4 << 20),
};

/** Sends the headers of a request as `alice`. */
export async function openRawRequest(server, requestLine, header) {
  const connection = await Deno.connect({ hostname: "127.0.0.1", port: Number(new URL(server.url).port) });
  const writer = connection.writable.getWriter();
  const sendText = (text) => writer.write(new TextEncoder().encode(text));
  const authorization = `authorization: Bearer ${server.tokens.alice}`;
  await sendText(`${requestLine} HTTP/1.1\r\nhost: localhost\r\n${authorization}\r\n${header}\r\n\r\n`);
  async function readStatus() {
    const statusLine = new Uint8Array(12);
    await connection.read(statusLine);
    return Number(new TextDecoder().decode(statusLine).slice(9));
  }
  return { sendText, readStatus, [Symbol.dispose]: () => connection[Symbol.dispose]() };
}

/** Adds 800 uploads that stall before their last byte to the `DisposableStack` `clients`. */
export async function openStalledUploads(server, clients) {
  for (let count = 0; count < 800; count++) {
    const client = clients.use(
      await openRawRequest(server, ACTION_REQUEST_LINE, `content-length: ${256 * KIB}`),
    );
    // The gateway does not read most of them, so the write may never complete.
    client.sendText(" ".repeat(256 * KIB - 1)).catch(() => {});
  }
}

/** Adds 100 downloads of the 4 MiB asset, which read only the status line, to `clients`. */
export async function openStalledDownloads(server, clients) {
  const { entry } = (await server.as("alice").get("/api/plugins")).body.at(-1);
  for (let count = 0; count < 100; count++) {
    assert.equal(
      await clients.use(await openRawRequest(server, `GET ${entry}`, "accept: */*")).readStatus(),
      200,
    );
  }
}

export async function assertLargeActionSucceeds(user) {
  assert.equal((await user.action("probe", "nothing", { pad: "x".repeat(200 * KIB) })).status, 200);
}
