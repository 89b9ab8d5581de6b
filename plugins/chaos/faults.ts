/** Handlers that never return. Each harms only this plugin's own process. */
import process from "node:process";

export const FAULTS = {
  throw() {
    throw new Error("Chaos threw this on purpose. Only the operator's log shows it.");
  },

  hang: () => new Promise(() => {}),

  spin() {
    while (true);
  },

  crash: () => process.kill(process.pid, "SIGKILL"),

  hog() {
    const buffers = [];
    // Filled, because pages that are never written are not resident.
    while (true) buffers.push(new Uint8Array(4 * 1024 * 1024).fill(1));
  },
};
