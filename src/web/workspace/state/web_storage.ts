/** Web Storage, which throws when it is full or disabled. These values are optional, so errors are ignored. */
type StorageArea = "localStorage" | "sessionStorage";

export function readStorage(area: StorageArea, key: string): string | null {
  try {
    return globalThis[area].getItem(`bulkhead.${key}`);
  } catch {
    return null;
  }
}

/** An empty value removes the key. */
export function writeStorage(area: StorageArea, key: string, value: string): void {
  try {
    if (value) globalThis[area].setItem(`bulkhead.${key}`, value);
    else globalThis[area].removeItem(`bulkhead.${key}`);
  } catch {
    // The value still lasts as long as the page.
  }
}
