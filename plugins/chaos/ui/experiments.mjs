// @ts-check
/** @import { CallBackend } from "bulkhead" */
/** @import { ENGLISH } from "./translations.mjs" */

/**
 * @typedef {{ contained: boolean, text: string }} ExperimentResult
 * @typedef {(name: string, callBackend: CallBackend, labels: typeof ENGLISH) => Promise<ExperimentResult>} Experiment
 */

const SECOND_CALL_DELAY_MS = 300;
/** Long, because the host counts only the CPU time that is used with no call in flight. */
const POLL_INTERVAL_MS = 4000;

/** @type {(durationMs: number) => Promise<void>} */
const sleep = (durationMs) => new Promise((resolve) => setTimeout(resolve, durationMs));

/** @type {(start: number) => string} */
const formatElapsedSeconds = (start) => ((performance.now() - start) / 1000).toFixed(2);

/** @type {(callBackend: CallBackend) => Promise<{ instance: string }>} */
const getStatus = (callBackend) => callBackend("status");

/** @type {(template: string, values: Record<string, unknown>) => string} */
export const formatTemplate = (template, values) =>
  template.replace(/\{(\w+)\}/g, (_, key) => String(values[key]));

/** @type {Experiment} Lets the plugin fail, then checks that it answers again, and from which process. */
export async function runFault(name, callBackend, labels) {
  const before = await getStatus(callBackend);
  const start = performance.now();
  const { status, message } = await callBackend(name).then(
    () => ({ status: 200, message: "" }),
    (error) => error,
  );
  const seconds = formatElapsedSeconds(start);
  const recovery = (await getStatus(callBackend)).instance === before.instance
    ? labels.survived
    : labels.restarted;
  return {
    contained: true,
    text: `${formatTemplate(labels.answered, { status, seconds, detail: message })}\n${recovery}`,
  };
}

/** @type {Experiment} */
export async function runPermissionProbe(name, callBackend, labels) {
  /** @type {{ denied?: boolean, layer?: "deno" | "kernel", needsDataGrant?: boolean }} */
  const { denied, layer, needsDataGrant } = await callBackend(name);
  if (needsDataGrant) return { contained: true, text: labels.needsDataGrant };
  // No grant allows following the link, so only an inactive kernel layer does.
  if (!denied) return { contained: false, text: name === "link" ? labels.kernelInactive : labels.allowed };
  if (layer === "kernel") return { contained: true, text: labels.deniedByKernel };
  return { contained: true, text: name === "listen" ? labels.listeningDenied : labels.denied };
}

/** @type {Experiment} Makes a second call while the first computes, and reports which was answered first. */
export async function runConcurrentCall(name, callBackend, labels) {
  const { instance } = await getStatus(callBackend);
  let isComputing = true;
  async function callDuringComputation() {
    await sleep(SECOND_CALL_DELAY_MS);
    const start = performance.now();
    const contained = (await getStatus(callBackend)).instance !== instance && isComputing;
    const template = contained ? labels.answeredConcurrently : labels.answeredAfterwards;
    return { contained, text: formatTemplate(template, { seconds: formatElapsedSeconds(start) }) };
  }
  const computation = callBackend(name).finally(() => isComputing = false);
  return (await Promise.all([callDuringComputation(), computation]))[0];
}

/** @type {Experiment} Starts a busy interval, and polls until the host has replaced the process. */
export async function runBusyInterval(name, callBackend, labels) {
  const { instance } = await getStatus(callBackend);
  /** @type {{ lifetimeMs: number }} */
  const { lifetimeMs } = await callBackend(name);
  const start = performance.now();
  while (performance.now() - start < lifetimeMs) {
    await sleep(POLL_INTERVAL_MS);
    if ((await getStatus(callBackend)).instance !== instance) {
      return {
        contained: true,
        text: formatTemplate(labels.replaced, { seconds: formatElapsedSeconds(start) }),
      };
    }
  }
  return { contained: false, text: labels.notReplaced };
}

/** @type {Experiment} */
export function probeParentDocument(_name, _callBackend, labels) {
  try {
    parent.document.hasFocus();
    return Promise.resolve({ contained: false, text: labels.trusted });
  } catch {
    return Promise.resolve({ contained: true, text: labels.isolated });
  }
}
