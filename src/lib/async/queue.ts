export type Queue = <Result>(task: () => Promise<Result>) => Promise<Result>;

/** Runs up to `maxRunning` tasks in FIFO order. Rejects with `createFullError()` if `maxWaiting` are queued. */
export function createQueue(
  maxRunning: number,
  maxWaiting = Infinity,
  createFullError = () => new Error("The queue is full."),
): Queue {
  const waiting: (() => void)[] = [];
  let running = 0;
  return async (task) => {
    if (waiting.length >= maxWaiting) throw createFullError();
    if (running < maxRunning) running++;
    else await new Promise<void>((start) => waiting.push(start));
    try {
      return await task();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else running--;
    }
  };
}
