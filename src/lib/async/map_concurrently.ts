/**
 * Yields `mapItem(item)` for each item in order, with up to `concurrency` calls in flight. The results before a
 * failure are yielded first, and every started call has settled when the generator ends.
 */
export async function* mapConcurrently<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  concurrency: number,
  mapItem: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const running: Promise<Result>[] = [];

  function enqueueResult(result: Promise<Result>): void {
    // Prevents an unhandled rejection before the result is awaited.
    result.catch(() => {});
    running.push(result);
  }

  async function* startTasks(): AsyncGenerator<void> {
    try {
      for await (const item of items) {
        enqueueResult(mapItem(item));
        if (running.length >= concurrency) yield;
      }
    } catch (error) {
      enqueueResult(Promise.reject(error));
    }
    while (running.length > 0) yield;
  }

  try {
    for await (const _ of startTasks()) yield await running.shift()!;
  } finally {
    await Promise.allSettled(running);
  }
}
