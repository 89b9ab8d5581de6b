// @ts-check
/** @import { BrowserPlugin, PageSurface } from "bulkhead" */
/** @import { Experiment } from "./experiments.mjs" */
import {
  formatTemplate,
  probeParentDocument,
  runBusyInterval,
  runConcurrentCall,
  runFault,
  runPermissionProbe,
} from "./experiments.mjs";
import { CHINESE, ENGLISH } from "./translations.mjs";

/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @type {PageSurface["mount"]} */
function mount(root, { locale, callBackend }) {
  const labels = locale.startsWith("zh") ? CHINESE : ENGLISH;

  /** @type {(name: keyof typeof labels.experiments, experiment: Experiment) => HTMLElement} */
  function createRow(name, experiment) {
    const [label = "", hint = ""] = labels.experiments[name];
    const outcome = createElement("output", { ariaLabel: label });
    async function onclick() {
      // Not `disabled`, which would remove the keyboard focus.
      if (button.ariaDisabled) return;
      button.ariaDisabled = "true";
      Object.assign(outcome, { className: "waiting", textContent: labels.waiting });
      const { contained, text } = await experiment(name, callBackend, labels).catch((error) => ({
        contained: false,
        text: formatTemplate(labels.unreachable, { detail: error.message }),
      }));
      Object.assign(outcome, { className: contained ? "contained" : "allowed", textContent: text });
      button.ariaDisabled = null;
    }
    const button = createElement("button", { onclick }, label);
    return createElement("li", {}, button, createElement("p", {}, hint), outcome);
  }

  const faultRows = /** @type {const} */ (["throw", "crash", "hog", "hang", "spin"]).map((name) =>
    createRow(name, runFault)
  );
  const probeRows = /** @type {const} */ (["read", "write", "link", "env", "run", "net", "listen"]).map((
    name,
  ) => createRow(name, runPermissionProbe));
  const href = new URL("styles.css", import.meta.url).href;
  root.append(
    createElement("link", { rel: "stylesheet", crossOrigin: "use-credentials", href }),
    createElement("p", {}, labels.intro),
    createElement("h2", {}, labels.faults),
    createElement("ul", { className: "card" }, ...faultRows),
    createElement("h2", {}, labels.cpuLoads),
    createElement(
      "ul",
      { className: "card" },
      createRow("compute", runConcurrentCall),
      createRow("interval", runBusyInterval),
    ),
    createElement("h2", {}, labels.probes),
    createElement("ul", { className: "card" }, ...probeRows, createRow("page", probeParentDocument)),
  );
  return { dispose: () => root.replaceChildren() };
}

/** @type {BrowserPlugin} */
export default {
  apiVersion: 1,
  module: "chaos.v1",
  icon: "bell",
  surfaces: [{
    id: "lab",
    slot: "page",
    title: "Chaos lab",
    navigation: { label: "Chaos lab", labelZh: "故障实验室", icon: "bell" },
    mount,
  }],
};
