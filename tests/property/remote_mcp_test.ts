import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createParser } from "eventsource-parser";
import * as fc from "fast-check";
import { boundResponse } from "../../src/gateway/plugins/runtimes/mcp/remote/bounded_response.ts";
import {
  buildParameterHeaders,
  parseHeaderParameters,
} from "../../src/gateway/plugins/runtimes/mcp/remote/parameter_headers.ts";
import { SYSTEM_CLOCK } from "../../src/lib/async/clock.ts";
import { assertProperty } from "../support/property.ts";

Deno.test("any string argument becomes a valid header that decodes to it", () => {
  const parameters = parseHeaderParameters({ properties: { a: { type: "string", "x-mcp-header": "A" } } });
  return assertProperty(fc.property(fc.oneof(fc.string(), fc.string({ unit: "binary" })), (text) => {
    const value = new Headers(buildParameterHeaders(parameters, { a: text })).get("mcp-param-a");
    const encoded = /^=\?base64\?(.*)\?=$/.exec(value)?.[1];
    assert.equal(encoded === undefined ? value : Buffer.from(encoded, "base64").toString(), text);
  }));
});

Deno.test("an event stream keeps exactly its JSON-RPC messages, wherever its chunks end", () => {
  const texts = fc.array(fc.string({ unit: "grapheme" }), { maxLength: 4 });
  return assertProperty(
    fc.asyncProperty(texts, fc.integer({ min: 1, max: 50 }), async (methods, chunkLength) => {
      const messages = methods.map((method) => JSON.stringify({ jsonrpc: "2.0", method }, null, 1));
      const formatEvent = (json) =>
        `: comment\r\ndata: not json\r\n\r\ndata: ${json.replaceAll("\n", "\r\ndata: ")}\r\n\r\n`;
      const bytes = Buffer.from(messages.map(formatEvent).join(""));
      const chunks = Array.from(
        { length: Math.ceil(bytes.length / chunkLength) },
        (_, index) => bytes.subarray(index * chunkLength, (index + 1) * chunkLength),
      );
      const response = new Response(ReadableStream.from(chunks), {
        headers: { "content-type": "text/event-stream" },
      });
      const { body } = await boundResponse(response, SYSTEM_CLOCK, assert.fail);
      const received = [];
      createParser({ onEvent: ({ data }) => received.push(data) }).feed(await new Response(body).text());
      assert.deepEqual(received, messages);
    }),
  );
});
