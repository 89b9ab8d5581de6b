// @ts-check
// This runs in the browser, as one file with no imports.

/** @type {import("bulkhead").PageSurface["mount"]} */
function mount(root, { callBackend }) {
  const form = document.createElement("form");
  const input = document.createElement("input");
  const button = document.createElement("button");
  const status = document.createElement("p");
  const list = document.createElement("ul");
  input.ariaLabel = "New item";
  button.textContent = "Add";
  status.role = "status";
  form.append(input, " ", button);
  root.append(form, status, list);

  async function refreshList() {
    /** @type {{ items: string[] }} */
    const { items } = await callBackend("list");
    status.textContent = items.length === 0 ? "Nothing here yet." : "";
    list.replaceChildren(...items.map((text) => {
      const item = document.createElement("li");
      item.textContent = text;
      return item;
    }));
  }

  /** @param {Error} error */
  const showError = (error) => status.textContent = error.message;

  form.onsubmit = (event) => {
    event.preventDefault();
    callBackend("add", { text: input.value })
      .then(() => form.reset())
      .then(refreshList)
      .catch(showError);
  };
  refreshList().catch(showError);
  return { dispose: () => root.replaceChildren() };
}

/** @type {import("bulkhead").BrowserPlugin} */
export default {
  apiVersion: 1,
  module: "my-plugin.v1",
  surfaces: [{
    id: "main",
    slot: "page",
    title: "my-plugin",
    navigation: { label: "my-plugin" },
    mount,
  }],
};
