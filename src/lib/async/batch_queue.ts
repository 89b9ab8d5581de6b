export interface BatchQueueOptions<Item, Result> {
  maxRunning: number;
  /** How many of the waiting items, from the first on, form the next batch. At least 1. */
  getBatchSize(waiting: readonly Item[]): number;
  /** Resolves to one outcome for each item. A rejection is the outcome of every item. */
  runBatch(items: Item[]): Promise<PromiseSettledResult<Result>[]>;
}

/** Runs items in FIFO order. An item starts at once if it can, and those that have to wait share a batch. */
export function createBatchQueue<Item, Result>(
  { maxRunning, getBatchSize, runBatch }: BatchQueueOptions<Item, Result>,
): (item: Item) => Promise<Result> {
  const waitingItems: Item[] = [];
  const waitingCallers: PromiseWithResolvers<Result>[] = [];
  let runningCount = 0;

  async function drainQueue(): Promise<void> {
    runningCount++;
    while (waitingItems.length > 0) {
      const batchSize = getBatchSize(waitingItems);
      const callers = waitingCallers.splice(0, batchSize);
      try {
        (await runBatch(waitingItems.splice(0, batchSize))).forEach((outcome, index) =>
          outcome.status === "fulfilled"
            ? callers[index]!.resolve(outcome.value)
            : callers[index]!.reject(outcome.reason)
        );
      } catch (error) {
        for (const { reject } of callers) reject(error);
      }
    }
    runningCount--;
  }

  return (item) => {
    const caller = Promise.withResolvers<Result>();
    waitingItems.push(item);
    waitingCallers.push(caller);
    if (runningCount < maxRunning) drainQueue();
    return caller.promise;
  };
}
