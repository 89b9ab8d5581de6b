/** A small npm registry on loopback. */
import { createHash } from "node:crypto";
import { join } from "node:path";
import { writeFiles } from "./packages.ts";

async function createTarball(files, symlinks) {
  const directory = await Deno.makeTempDir({ prefix: "bulkhead-createTarball-" });
  await writeFiles(join(directory, "package"), files);
  for (const [name, target] of Object.entries(symlinks)) {
    await Deno.symlink(target, join(directory, "package", name));
  }
  const { stdout } = await new Deno.Command("tar", { args: ["-czf", "-", "-C", directory, "package"] })
    .output();
  await Deno.remove(directory, { recursive: true });
  return stdout;
}

export function startRegistry() {
  const packuments = new Map();
  const tarballs = new Map();
  const registry = {
    url: "",
    /** The path of each request so far. */
    requests: [],
    /** When set, a request for a tarball waits for what this returns. */
    beforeTarball: undefined,
    /** `files` has a `package.json`, as an object. `symlinks` maps names to link targets. */
    async publish(files, symlinks = {}) {
      const manifest = files["package.json"];
      const { name, version } = manifest;
      const path = `/${name}/-/${name.split("/").pop()}-${version}.tgz`;
      tarballs.set(path, await createTarball(files, symlinks));
      const integrity = `sha512-${createHash("sha512").update(tarballs.get(path)).digest("base64")}`;
      const versions = {
        ...packuments.get(`/${name}`)?.versions,
        [version]: { ...manifest, dist: { tarball: registry.url + path, integrity } },
      };
      packuments.set(`/${name}`, { name, "dist-tags": { latest: version }, versions });
    },
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const path = decodeURIComponent(new URL(request.url).pathname);
    registry.requests.push(path);
    if (packuments.has(path)) return Response.json(packuments.get(path));
    if (!tarballs.has(path)) return new Response(null, { status: 404 });
    await registry.beforeTarball?.();
    return new Response(tarballs.get(path));
  });
  registry.url = `http://127.0.0.1:${server.addr.port}`;
  return registry;
}
