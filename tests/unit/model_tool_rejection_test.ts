import assert from "node:assert/strict";
import { createTestClient, HELLO, TOOLS } from "../support/model_client.ts";
import { startModel } from "../support/model.ts";

const REFUSALS = [
  [400, "tools.1.custom.input_schema: JSON schema is invalid."],
  [400, "tools[0].function_declarations[1].parameters: bad"],
  [
    400,
    "Invalid schema for function 'weather': 'context_size' is not valid; the context size is an api_key, invalid",
  ],
  [400, "The specified schema produces a constraint that has too many states"],
  [400, "Invalid schema for function 'weather': the property 'ls' has no type"],
  [400, "json: cannot unmarshal array into Go struct field .tools.function.parameters.properties.type"],
  [400, "Failed to parse grammar"],
  [400, "Request contains an invalid argument."],
  [500, "JSON schema conversion failed"],
];
const rejectWeather = (status, error) => ({ tools }) => tools.includes("weather") ? { status, error } : "Hi";

for (const [status, error] of REFUSALS) {
  Deno.test(`a rejected tool is reported once and omitted from later requests: ${error}`, async () => {
    await using mock = startModel();
    mock.otherwise = rejectWeather(status, error);
    const requestReply = createTestClient(mock.config);
    const reports = [];
    const onToolRejected = (...report) => reports.push(report);
    assert.equal((await requestReply({ onToolRejected })).content, "Hi");
    mock.script();
    await requestReply({ onToolRejected });
    assert.deepEqual(mock.requests.map(({ tools }) => tools), [["ls"]]);
    assert.deepEqual(reports, [["weather", error]]);
  });
}

Deno.test("a rejected tool is offered again when its schema changes", async () => {
  await using mock = startModel();
  mock.otherwise = rejectWeather(...REFUSALS[0]);
  const requestReply = createTestClient(mock.config);
  await requestReply();
  mock.script("Hi");
  const tools = [{ ...TOOLS[1], inputSchema: { type: "object", required: [] } }];
  await requestReply({ request: { instructions: "", messages: [HELLO], tools } });
  assert.deepEqual(mock.requests.at(-1).tools, ["weather"]);
});

Deno.test("several unidentified tools are each found among many", async () => {
  await using mock = startModel();
  const tools = Array.from({ length: 9 }, (_, index) => ({ ...TOOLS[0], name: `t${index}` }));
  mock.otherwise = ({ tools }) =>
    tools.some((name) => /[08]/.test(name)) ? { status: 400, error: "Bad schema" } : "Hi";
  await createTestClient(mock.config)({ request: { instructions: "", messages: [HELLO], tools } });
  assert.deepEqual(mock.requests.at(-1).tools, ["t1", "t2", "t3", "t4", "t5", "t6", "t7"]);
});

Deno.test("an error that one conversation causes removes no tool from the others", async () => {
  await using mock = startModel();
  const error = "Invalid schema for function 'weather'";
  mock.otherwise = ({ body }) => body.messages[0].content === "Hello" ? { status: 400, error } : "Hi";
  const requestReply = createTestClient(mock.config);
  await assert.rejects(requestReply({ onToolRejected: assert.fail }), { kind: "request_refused" });
  await requestReply({ messages: [{ ...HELLO, content: "Other" }] });
  assert.deepEqual(mock.requests.at(-1).tools, ["ls", "weather"]);
});

Deno.test("a call that the server finds invalid removes its tool from no later request", async () => {
  await using mock = startModel();
  const error = "tool call validation failed: parameters for tool weather did not match schema";
  mock.script({ status: 400, error });
  mock.otherwise = "Hi";
  const requestReply = createTestClient(mock.config);
  await assert.rejects(requestReply({ onToolRejected: assert.fail }), { providerMessage: error });
  await requestReply();
  assert.deepEqual(mock.requests.at(-1).tools, ["ls", "weather"]);
});

Deno.test("an overflow whose message mentions schemas is an overflow", async () => {
  await using mock = startModel();
  mock.script({ status: 400, error: "The messages and tool schemas exceed the context window." });
  mock.otherwise = "Hi";
  await assert.rejects(createTestClient(mock.config)(), { kind: "context_overflow" });
});
