import assert from "node:assert/strict";
import { createDisconnectDetector } from "../../src/gateway/http/mcp/disconnect_detection.ts";
import { createFakeClock } from "../support/fake_clock.ts";

Deno.test("only an MCP response that is pending for a whole sweep interval starts early", async () => {
  const clock = createFakeClock();
  const respond = createDisconnectDetector(clock);
  const [slow, fast] = [Promise.withResolvers(), Promise.withResolvers()];
  const slowResponse = respond(slow.promise, assert.fail);
  await clock.advance(90);
  const fastResponse = respond(fast.promise, assert.fail);
  await clock.advance(20);
  const { body } = await slowResponse;
  slow.resolve("slow");
  fast.resolve("fast");
  assert.equal(await new Response(body).text(), ' "slow"');
  assert.equal(await (await fastResponse).text(), '"fast"');
});
