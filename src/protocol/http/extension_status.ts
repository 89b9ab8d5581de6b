/** The body of `GET /api/extensions`: each plugin's listing, with what the launcher knows of its sandboxes. */
import type { ExtensionListing } from "./plugin_listing.ts";

export interface ProcessListing {
  /** Unique while the gateway runs. */
  instance: number;
  pid: number;
  /** `null` unless the plugin has `isolation: per_user`. */
  user_id: string | null;
  /** `null` also if the account has been removed. */
  username: string | null;
  memory_bytes: number;
  /** Of one core, over the last 10 s. */
  cpu_percent: number;
  cpu_seconds: number;
}

/** The kernel features that confine sandboxes. */
export interface KernelStatus {
  /** 0 if Landlock is inactive. */
  landlock_abi: number;
  seccomp: boolean;
  /** Why Landlock or seccomp is inactive. */
  inactive_reason: string | null;
  /** The protections that only Deno's permissions enforce. */
  unenforced: string[];
}

export interface ExtensionStatus extends ExtensionListing {
  /** The sum over `processes`, or `null` if there is none. */
  memory_bytes: number | null;
  /** Includes those that are loading or draining. */
  processes: ProcessListing[];
  kernel: KernelStatus;
}

/** The active features by name, such as `["Landlock ABI 6", "seccomp"]`. */
export function listActiveKernelFeatures({ landlock_abi: landlockAbi, seccomp }: KernelStatus): string[] {
  return [...landlockAbi > 0 ? [`Landlock ABI ${landlockAbi}`] : [], ...seccomp ? ["seccomp"] : []];
}
