/**
 * The confinement step: `confine.ts REQUEST PROGRAM ARGUMENTS...` confines itself and then executes `PROGRAM`. Each
 * restriction applies to the calling thread, and `execv` ends all others. If one fails, `PROGRAM` does not run.
 * Without `PROGRAM` it reads a `CommandTicket` from its input. With no arguments it prints `KernelFeatures`.
 * @module
 */
import type { KernelFeatures } from "./features.ts";
import { compileLandlockRuleset, FILE_RIGHTS } from "./landlock.ts";
import { checkResult, describeErrno, encodeCString, getErrno, libc, packWithPointers } from "./libc.ts";
import type { KernelRules } from "./rules.ts";
import { compileSeccompFilter } from "./seccomp.ts";
import { prepareCommand } from "./command_setup.ts";

export interface ConfinementRequest extends Pick<KernelFeatures, "landlockAbi" | "hasSeccomp"> {
  rules: KernelRules;
  /** The program's working directory and `DENO_DIR`. */
  directory: string;
  parentPid: number;
}

/** The same on x64 and arm64. */
const [CREATE_RULESET, ADD_RULE, RESTRICT_SELF] = [444n, 445n, 446n];
const CREATE_RULESET_VERSION = 1n;
const [RULE_PATH_BENEATH, RULE_NET_PORT] = [1, 2];
const [PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS] = [1, 22, 38];
const SECCOMP_MODE_FILTER = 2n;
const SIGKILL = 9n;
const [O_RDONLY, O_PATH] = [0, 0x20_0000];
const [ENOENT, EACCES, ENOTDIR] = [2, 13, 20];
const CAPABILITY_VERSION_3 = 0x2008_0522;
const CAP_DAC_OVERRIDE = 1 << 1;
const NICE_INCREMENT = 5;

const packWords = (...words: number[]) => BigUint64Array.from(words, BigInt);

function addPathRule(ruleset: number, path: string, rights: number): void {
  const directory = libc.open(encodeCString(`${path}/`), O_PATH);
  const descriptor = directory >= 0 ? directory : libc.open(encodeCString(path), O_PATH);
  if (descriptor < 0 && [ENOENT, EACCES, ENOTDIR].includes(getErrno())) return;
  checkResult(`open ${path}`, descriptor);
  const attributes = packWords(directory >= 0 ? rights : rights & FILE_RIGHTS, descriptor);
  checkResult(
    `landlock_add_rule ${path}`,
    libc.addRule(ADD_RULE, ruleset, RULE_PATH_BENEATH, attributes, 0n),
  );
  // A rule belongs to an inode, and procfs replaces an inode that nothing holds open.
  if (!path.startsWith("/proc/")) libc.close(descriptor);
}

function applyLandlock(rules: KernelRules, abi: number): void {
  const { handled, paths, ports } = compileLandlockRuleset(rules, abi);
  const attributes = packWords(...handled);
  const size = BigInt(attributes.byteLength);
  const ruleset = checkResult(
    "landlock_create_ruleset",
    libc.createRuleset(CREATE_RULESET, attributes, size, 0n),
  );
  for (const [path, rights] of paths) addPathRule(ruleset, path, rights);
  for (const [port, rights] of ports) {
    const result = libc.addRule(ADD_RULE, ruleset, RULE_NET_PORT, packWords(rights, port), 0n);
    checkResult(`landlock_add_rule for port ${port}`, result);
  }
  checkResult("landlock_restrict_self", libc.restrictSelf(RESTRICT_SELF, ruleset, 0n));
  libc.close(ruleset);
}

function installSeccompFilter(rules: KernelRules, landlockAbi: number): number {
  const filter = compileSeccompFilter(rules, { arch: Deno.build.arch, pid: Deno.pid, landlockAbi });
  const program = packWithPointers(
    2,
    [new Uint8Array(filter.buffer)],
    (addresses) => [BigInt(filter.length), ...addresses],
  );
  return libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0n, 0n);
}

/** A launcher that runs as root passes on only its access to other users' files, which Landlock still restricts. */
function dropCapabilities(): void {
  const header = Uint32Array.of(CAPABILITY_VERSION_3, 0);
  // The effective, permitted and inheritable sets of capabilities 0 to 31, and then of 32 to 63.
  const sets = new Uint32Array(6);
  checkResult("capget", libc.capget(header, sets));
  // The systemd unit has no capabilities, and denies `capset`.
  if (sets.every((set) => set === 0)) return;
  checkResult(
    "capset",
    libc.capset(header, sets.map((set, index) => index < 2 ? set & CAP_DAC_OVERRIDE : 0)),
  );
}

function executeConfined(request: ConfinementRequest, denoArgv: string[]): void {
  const { rules, landlockAbi, hasSeccomp, directory, parentPid } = request;
  checkResult(`chdir ${directory}`, libc.chdir(encodeCString(directory)));
  checkResult("setenv", libc.setenv(encodeCString("DENO_DIR"), encodeCString(directory), 1));
  const argv = denoArgv.length > 0 ? denoArgv : prepareCommand();
  libc.nice(NICE_INCREMENT);
  dropCapabilities();
  // Sent when the parent thread exits. The launcher spawns from its main thread, which lasts as long as it does.
  checkResult("PR_SET_PDEATHSIG", libc.prctl(PR_SET_PDEATHSIG, SIGKILL, null, 0n, 0n));
  if (libc.getppid() !== parentPid) throw new Error("the launcher has exited");
  if (landlockAbi > 0) applyLandlock(rules, landlockAbi);
  if (hasSeccomp) checkResult("PR_SET_SECCOMP", installSeccompFilter(rules, landlockAbi));
  const pointers = packWithPointers(argv.length + 1, argv.map(encodeCString), (addresses) => addresses);
  checkResult(`execv ${argv[0]}`, libc.execv(encodeCString(argv[0]!), pointers));
}

/** The files that this process has mapped as code. Deno's own API reads `/proc` only with every permission. */
function listMappedPrograms(): string[] {
  const descriptor = checkResult(
    "open /proc/self/maps",
    libc.open(encodeCString("/proc/self/maps"), O_RDONLY),
  );
  const chunk = new Uint8Array(65_536);
  const decoder = new TextDecoder();
  let maps = "";
  for (let size; (size = checkResult("read", libc.read(descriptor, chunk, BigInt(chunk.length)))) > 0;) {
    maps += decoder.decode(chunk.subarray(0, size), { stream: true });
  }
  return [...new Set(maps.matchAll(/^\S+ r-xp [^/\n]*(\/.*)$/gm).map(([, path]) => path!))];
}

function probeFeatures(): KernelFeatures {
  const programs = listMappedPrograms();
  const libraries = programs.filter((path) => /\.so[.\d]*$/.test(path) && !/\/ld-[^/]*$/.test(path));
  const errors: string[] = [];
  const landlockAbi = Math.max(0, libc.createRuleset(CREATE_RULESET, null, 0n, CREATE_RULESET_VERSION));
  if (landlockAbi === 0) errors.push(`Landlock is unavailable: ${describeErrno()}`);
  const emptyRules = {
    read: [],
    write: [],
    execute: [],
    sockets: [],
    ports: [],
    canBindUdp: false,
    canSetMetadata: false,
    ignoresChmod: false,
  };
  const hasSeccomp = installSeccompFilter(emptyRules, landlockAbi) === 0;
  if (!hasSeccomp) errors.push(`seccomp is unavailable: ${describeErrno()}`);
  return {
    landlockAbi,
    hasSeccomp,
    inactiveReason: errors.join("; ") || undefined,
    executables: programs.filter((path) => !libraries.includes(path)),
    libraryDirectories: [...new Set(libraries.map((path) => path.slice(0, path.lastIndexOf("/"))))],
  };
}

try {
  const [request, ...argv] = Deno.args;
  checkResult("PR_SET_NO_NEW_PRIVS", libc.prctl(PR_SET_NO_NEW_PRIVS, 1n, null, 0n, 0n));
  if (request) executeConfined(JSON.parse(request), argv);
  else console.log(JSON.stringify(probeFeatures()));
} catch (error) {
  console.error(`Kernel confinement failed: ${(error as Error).message}`);
  Deno.exit(1);
}
