/** Detects which of the kernel's confinement features sandboxes get. */
import { type KernelStatus, listActiveKernelFeatures } from "../../../protocol/http/extension_status.ts";
import type { HostPaths } from "../../config/paths.ts";
import { spawnDeno } from "../../processes/spawn.ts";
import { buildStepCommand } from "./command.ts";
import { LANDLOCK_ABI } from "./landlock.ts";

export type KernelMode = "auto" | "required" | "off";

export interface KernelFeatures {
  /** 0 if Landlock is inactive. */
  landlockAbi: number;
  hasSeccomp: boolean;
  /** Why Landlock or seccomp is inactive. */
  inactiveReason?: string;
  /** Deno and its dynamic loader. */
  executables: string[];
  /** The directories of the shared libraries that Deno loads. */
  libraryDirectories: string[];
}

function createInactiveFeatures(inactiveReason: string): KernelFeatures {
  return { landlockAbi: 0, hasSeccomp: false, inactiveReason, executables: [], libraryDirectories: [] };
}

async function probeKernel(hostPaths: HostPaths): Promise<KernelFeatures> {
  if (Deno.build.os !== "linux") return createInactiveFeatures("the operating system is not Linux");
  const options = { stdin: "null", stdout: "piped", stderr: "piped" } as const;
  const { success, signal, stdout, stderr } = await spawnDeno(hostPaths, buildStepCommand(hostPaths), options)
    .output();
  if (success) return JSON.parse(new TextDecoder().decode(stdout));
  // SIGSYS is an outer seccomp filter's refusal. Any other signal says nothing about the kernel.
  if (signal && signal !== "SIGSYS") throw new Error(`The kernel feature probe was ended by ${signal}.`);
  const detail = signal ?? new TextDecoder().decode(stderr).split("\n")[0];
  return createInactiveFeatures(`the feature probe failed: ${detail}`);
}

/** Starts one short process unless `mode` is `off`. Throws if it is `required` and a feature is missing. */
export async function detectKernelFeatures(hostPaths: HostPaths, mode: KernelMode): Promise<KernelFeatures> {
  if (mode === "off") return createInactiveFeatures("sandbox.kernel is off");
  const features = await probeKernel(hostPaths);
  if (mode === "required" && features.inactiveReason) {
    throw new Error(
      `${hostPaths.configFile}: sandbox.kernel is required, but ${features.inactiveReason}; ` +
        "use a Linux host that allows Landlock and seccomp, or set it to auto",
    );
  }
  return features;
}

/** Each protection by name, and whether the kernel enforces it. */
export function listKernelProtections(
  { landlockAbi, hasSeccomp }: KernelFeatures,
): { name: string; isActive: boolean }[] {
  return [
    { name: "files", isActive: landlockAbi > 0 },
    { name: "processes", isActive: hasSeccomp },
    { name: "listening", isActive: hasSeccomp },
    { name: "IP sockets", isActive: hasSeccomp },
    { name: "TCP ports", isActive: landlockAbi >= LANDLOCK_ABI.tcp },
    { name: "UDP ports", isActive: landlockAbi >= LANDLOCK_ABI.udp },
    { name: "Unix sockets", isActive: landlockAbi >= LANDLOCK_ABI.unixSockets },
  ];
}

export function toKernelStatus(features: KernelFeatures): KernelStatus {
  return {
    landlock_abi: features.landlockAbi,
    seccomp: features.hasSeccomp,
    inactive_reason: features.inactiveReason ?? null,
    unenforced: listKernelProtections(features).filter(({ isActive }) => !isActive).map(({ name }) => name),
  };
}

/** One line, such as `Landlock ABI 6, seccomp; not enforced by the kernel: UDP ports, Unix sockets`. */
export function describeKernelFeatures(features: KernelFeatures): string {
  const status = toKernelStatus(features);
  const { inactive_reason: inactiveReason, unenforced: missing } = status;
  const active = listActiveKernelFeatures(status);
  const reason = inactiveReason ? ` (${inactiveReason})` : "";
  if (active.length === 0) return `inactive${reason}`;
  const gaps = missing.length > 0 ? `; not enforced by the kernel: ${missing.join(", ")}` : "";
  return active.join(", ") + reason + gaps;
}
