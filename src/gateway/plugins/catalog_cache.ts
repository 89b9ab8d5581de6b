import type { Catalog, CatalogSource } from "./catalog.ts";

/** Returns a getter of `build`'s value for the current catalog, which is built once for each catalog. */
export function cachePerCatalog<Value>(
  source: CatalogSource,
  build: (catalog: Catalog) => Value,
): () => Value {
  let built: { catalog: Catalog; value: Value } | undefined;
  return () => {
    const { catalog } = source;
    if (built?.catalog !== catalog) built = { catalog, value: build(catalog) };
    return built.value;
  };
}
