import assert from "node:assert/strict";
import { parseDescription } from "../../src/web/plugin_api/description.ts";
import { createModuleInstance } from "../../src/web/plugin_api/module_instance.ts";

const identity = { namespace: "acme.demo", module: "demo.v1", settings: { enabled: true } };
const describeModule = (fields) =>
  createModuleInstance({ apiVersion: 1, module: "demo.v1", ...fields }, identity).describe();

const createPage = (fields = {}) => ({ id: "main", slot: "page", title: "Main", mount() {}, ...fields });
const createPages = (count) => Array.from({ length: count }, (_, n) => createPage({ id: `page-${n}` }));
const createAction = (fields = {}) => ({
  id: "go",
  label: "Go",
  available: () => true,
  execute() {},
  ...fields,
});

Deno.test("a module at every limit is described, and so is one with nothing but its name", () => {
  const navigation = { label: "😀".repeat(120), labelZh: "字".repeat(120), icon: "anything" };
  const { surfaces } = describeModule({
    surfaces: [createPage({ id: "a".repeat(64), navigation }), ...createPages(15)],
  });
  assert.deepEqual([surfaces.length, surfaces[0]], [16, { id: "a".repeat(64), title: "Main", navigation }]);
  assert.deepEqual(describeModule({}).surfaces, []);
});

Deno.test("a module is refused for its version, its name or any one malformed surface", () => {
  const surfaces = [
    null,
    ...["", "Main", "1st", "a/b", "a".repeat(65), 1].map((id) => createPage({ id })),
    createPage({ slot: "sidebar" }),
    createPage({ title: " " }),
    createPage({ mount: undefined }),
    ...[null, {}, { label: "x".repeat(121) }, { label: "x", labelZh: "字".repeat(121) }, {
      label: "x",
      icon: 1,
    }]
      .map((navigation) => createPage({ navigation })),
  ];
  const modules = [
    { apiVersion: "1" },
    { module: "other.v1" },
    { surfaces: {} },
    { surfaces: createPages(17) },
    { surfaces: [createPage(), createPage()] },
    ...surfaces.map((surface) => ({ surfaces: [...createPages(1), surface] })),
  ];
  for (const fields of modules) assert.throws(() => describeModule(fields), / must /, JSON.stringify(fields));
  assert.throws(() => createModuleInstance(undefined, identity), /default export/);
});

Deno.test("only available actions are described, in each locale, and a group with none is left out", () => {
  const conversationActions = (_t, locale) => ({
    label: locale,
    actions: [
      createAction({ available: (settings) => settings.enabled && locale === "zh-CN" }),
      createAction({ id: "never", available: () => false }),
    ],
  });
  assert.deepEqual(JSON.parse(JSON.stringify(describeModule({ conversationActions }).actions)), {
    "en-US": null,
    "zh-CN": { label: "zh-CN", actions: [{ id: "go", label: "Go" }] },
  });
});

Deno.test("a malformed action group is logged and left out, and the module's pages stay", () => {
  const createGroup = (...actions) => ({ label: "Group", actions });
  const groups = [
    "text",
    Promise.resolve(createGroup(createAction())),
    { label: "", actions: [createAction()] },
    createGroup(createAction(), createAction()),
    createGroup(createAction({ label: 1 })),
    createGroup(createAction({ execute: null })),
    createGroup(createAction({ available: undefined })),
    createGroup(createAction({ available: () => Promise.resolve(true) })),
  ];
  const { error } = console;
  const logged = [];
  console.error = (message) => logged.push(message);
  try {
    for (const group of groups) {
      const { surfaces, actions, hasErrors } = describeModule({
        surfaces: [createPage()],
        conversationActions: () => group,
      });
      assert.deepEqual([surfaces.length, actions["en-US"], hasErrors], [1, null, true]);
      assert.match(logged.splice(0)[0], /acme.demo/);
    }
  } finally {
    console.error = error;
  }
});

Deno.test("a title that is truncated at a space passes the page's second validation unchanged", () => {
  const surfaces = [createPage({ title: `!${" ".repeat(119)}!` })];
  const once = parseDescription({ surfaces, actions: {} });
  assert.equal(once.surfaces[0].title, "!");
  assert.deepEqual(parseDescription(once), once);
});
