/** Hooks for asynchronous operations. */
import { useEffect, useRef, useState } from "preact/hooks";
import { useResume } from "./use_resume.ts";

/** Tracks whether `work` is under way, and how it last failed. `run` never rejects. */
export function useTask<Args extends unknown[]>(work: (...args: Args) => unknown) {
  const [state, setState] = useState<{ busy: boolean; error: unknown }>({ busy: false, error: null });
  async function run(...args: Args) {
    if (state.busy) return;
    setState({ busy: true, error: null });
    try {
      await work(...args);
      setState({ busy: false, error: null });
    } catch (error) {
      setState({ busy: false, error });
    }
  }
  const clearError = () => setState((current) => current.error ? { ...current, error: null } : current);
  return { ...state, run, clearError };
}

interface LoadOptions {
  /** The value cannot change, so it is loaded only once. */
  isConstant?: boolean;
  pollIntervalMs?: number;
}

/** Loads a value when the component mounts, and when the user returns to the page. The last value stays meanwhile. */
export function useLoaded<T>(load: () => Promise<T>, { isConstant, pollIntervalMs }: LoadOptions = {}) {
  const [value, setValue] = useState<T>();
  const [error, setError] = useState<unknown>(null);
  const requests = useRef({ lastStartedId: 0, lastSettledId: 0 }).current;

  /** Unlike `reload`, gives the value or rejects. A response that a later one has overtaken is not shown. */
  async function fetchAgain() {
    const requestId = ++requests.lastStartedId;
    try {
      const loaded = await load();
      if (requestId > requests.lastSettledId) {
        setValue(loaded);
        setError(null);
      }
      return loaded;
    } finally {
      requests.lastSettledId = Math.max(requests.lastSettledId, requestId);
    }
  }

  async function reload() {
    setError(null);
    const requestId = requests.lastStartedId + 1;
    await fetchAgain().catch((error) => requestId === requests.lastSettledId && setError(error));
  }

  useEffect(() => void reload(), []);
  useResume(() => isConstant || requests.lastStartedId > requests.lastSettledId || reload(), pollIntervalMs);
  return { value, error, reload, fetchAgain };
}

export type Loaded<T> = ReturnType<typeof useLoaded<T>>;
