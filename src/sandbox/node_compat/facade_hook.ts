import type { ResolveHookSync } from "node:module";
import { createFacadeUrls, type ExportNames } from "../../protocol/system_queries.ts";

/** Redirects imports of built-ins to their facades. The import map cannot, because npm packages ignore it. */
export function registerFacadeHook(extraExports?: ExportNames): void {
  const Module = process.getBuiltinModule("node:module");
  const facadeUrls = createFacadeUrls(extraExports);
  const resolve: ResolveHookSync = (specifier, context, nextResolve) => {
    const resolved = nextResolve(specifier, context);
    const url = facadeUrls.get(resolved.url);
    return url && url !== context.parentURL && context.conditions.includes("import") ? { url } : resolved;
  };
  let registration = Module.registerHooks({ resolve });

  // With a resolve hook registered, Deno cannot `require()` an ES module that has imports, so `require` suspends it.
  const originalRequire = Module.prototype.require;
  let requireDepth = 0;
  Module.prototype.require = function (specifier) {
    if (requireDepth++ === 0) registration.deregister();
    try {
      return originalRequire.call(this, specifier);
    } finally {
      if (--requireDepth === 0) registration = Module.registerHooks({ resolve });
    }
  };
}
