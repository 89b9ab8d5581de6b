import { join } from "node:path";
import { expandPath, resolveRealPath } from "../../lib/fs/paths.ts";

/** Where Bulkhead itself is installed. */
export const INSTALL_ROOT = join(import.meta.dirname!, "../../..");

/** Everything that Bulkhead keeps on disk, as real paths. */
export interface HostPaths {
  root: string;
  home: string;
  /** Not resolved: relative paths in the config start from its directory, even if it is a symbolic link. */
  configFile: string;
  database: string;
  /** The directory of the marker files that record that the SQLite database was created. */
  databaseMarkers: string;
  /** Contains each plugin's `dataDir`. If it were named `data`, a grant of `/data` would have to be refused. */
  data: string;
  /** Snapshots made by `plugins install`. */
  installed: string;
  /** The lock of each MCP server's npm package. */
  serverPackages: string;
  extensions: string;
  trustStore: string;
  /** The file of the key that encrypts stored credentials. */
  secretKey: string;
  /** The directory that holds the outcome of each plugin's last load. */
  loadState: string;
  /** Running servers' locks, and each sandbox's own `DENO_DIR`. */
  run: string;
  cache: string;
  /** The Deno executable, and its cache of Bulkhead's own dependencies. */
  deno: string;
  denoDir: string;
  /** For this start's sockets. Not in the home, since a socket path is limited to about 104 bytes. */
  sockets: string;
}

export const getBuildsDirectory = ({ cache }: HostPaths): string => join(cache, "builds");
export const getRemoteSocketPath = ({ sockets }: HostPaths): string => join(sockets, "remote.sock");
export const getIpcSocketPath = ({ sockets }: HostPaths): string => join(sockets, "link.sock");

/** `specifier` is `npm:NAME@VERSION`. */
export function getServerPackageDirectory({ serverPackages }: HostPaths, specifier: string): string {
  return join(serverPackages, specifier.slice("npm:".length).replace("/", "+"));
}

const MAX_TEMP_BYTES = 60;

function getDenoDirectory(): string {
  const caches = Deno.build.os === "darwin" ? "~/Library/Caches" : "~/.cache";
  return Deno.env.get("DENO_DIR") || `${Deno.env.get("XDG_CACHE_HOME") || caches}/deno`;
}

/** Resolves the paths from `overrides`, then from the environment. Reads no config and creates nothing. */
export function resolvePaths(
  overrides: Partial<Pick<HostPaths, "home" | "configFile" | "cache">> = {},
): HostPaths {
  const resolvePath = (path: string) => resolveRealPath(expandPath(path, Deno.cwd()));
  const home = resolvePath(overrides.home ?? (Deno.env.get("BULKHEAD_HOME") || "~/.bulkhead"));
  const resolveInHome = (name: string) => resolveRealPath(join(home, name));
  const tempDirectory = resolvePath(Deno.env.get("TMPDIR") || "/tmp");
  return {
    root: resolvePath(INSTALL_ROOT),
    home,
    configFile: expandPath(
      overrides.configFile ?? (Deno.env.get("BULKHEAD_CONFIG") || join(home, "config.yaml")),
      Deno.cwd(),
    ),
    database: resolveInHome("db"),
    databaseMarkers: home,
    data: resolveInHome("plugin-data"),
    installed: resolveInHome("plugins"),
    serverPackages: resolveInHome("mcp-packages"),
    extensions: resolveInHome("extensions"),
    trustStore: resolveInHome("trust.json"),
    secretKey: resolveInHome("secret.key"),
    loadState: resolveInHome("load-state"),
    run: resolveInHome("run"),
    cache: resolvePath(overrides.cache ?? (Deno.env.get("BULKHEAD_CACHE") || join(home, "cache"))),
    deno: resolvePath(Deno.execPath()),
    denoDir: resolvePath(getDenoDirectory()),
    sockets: join(
      new TextEncoder().encode(tempDirectory).length > MAX_TEMP_BYTES ? resolvePath("/tmp") : tempDirectory,
      `bulkhead-${crypto.randomUUID().slice(-12)}`,
    ),
  };
}
