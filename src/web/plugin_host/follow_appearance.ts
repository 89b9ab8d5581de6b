import type { Workspace } from "./types.ts";

/** Calls `applyAppearance` now and at each change of appearance. Rejects if it fails, and resolves when `signal` aborts. */
export function followAppearance(
  { preferences }: Workspace,
  applyAppearance: () => unknown,
  signal: AbortSignal,
) {
  return new Promise<void>((resolve, reject) => {
    if (signal.aborted) return resolve();
    // After the workspace has restyled itself, because iframes copy its variables.
    const unsubscribe = preferences.appearance.subscribe(() =>
      Promise.resolve().then(applyAppearance).catch(reject)
    );
    signal.addEventListener("abort", () => resolve(unsubscribe()));
  });
}
