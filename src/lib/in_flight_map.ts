const MIN_INSERTIONS_PER_COPY = 256;

/**
 * A map for entries that are added and deleted at a high rate, such as requests in flight.
 *
 * When V8 rehashes a `Map` or `Set`, the old table keeps its entries and points to the new one. Once one table is in
 * the old generation, minor collections therefore retain every later table and every deleted entry, until the next
 * major collection. This class ends that chain by regularly copying its entries to a new `Map`.
 */
export class InFlightMap<Key, Value> {
  #map = new Map<Key, Value>();
  #insertionsUntilCopy = MIN_INSERTIONS_PER_COPY;

  get size(): number {
    return this.#map.size;
  }

  has(key: Key): boolean {
    return this.#map.has(key);
  }

  get(key: Key): Value | undefined {
    return this.#map.get(key);
  }

  set(key: Key, value: Value): void {
    if (--this.#insertionsUntilCopy === 0) {
      this.#map = new Map(this.#map);
      this.#insertionsUntilCopy = Math.max(MIN_INSERTIONS_PER_COPY, this.#map.size);
    }
    this.#map.set(key, value);
  }

  delete(key: Key): boolean {
    return this.#map.delete(key);
  }

  clear(): void {
    this.#map.clear();
  }

  /** Yields the keys in insertion order. It skips those that are deleted or added during the iteration. */
  *keys(): Generator<Key> {
    for (const key of [...this.#map.keys()]) if (this.#map.has(key)) yield key;
  }

  values(): IteratorObject<Value> {
    return this.keys().map((key) => this.#map.get(key)!);
  }
}

/** A set with the properties of `InFlightMap`. */
export class InFlightSet<Value> extends InFlightMap<Value, undefined> {
  add(value: Value): void {
    this.set(value, undefined);
  }

  [Symbol.iterator](): Generator<Value> {
    return this.keys();
  }
}
