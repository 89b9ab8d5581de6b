/** Compiles `KernelRules` to a seccomp filter, which denies what Landlock does not cover. */
import { LANDLOCK_ABI } from "./landlock.ts";
import type { KernelRules } from "./rules.ts";
import { type Syscall, SYSCALL_NUMBERS } from "./syscalls.ts";

/** Holds if the low 32 bits of the argument at `index`, masked, equal `value`. */
type Condition = [index: number, value: number, mask?: number];
/** The first rule whose syscall and conditions match decides. With no match, the call is allowed. */
type Rule = [syscall: Syscall, action: number, ...conditions: Condition[]];
/** A `sock_filter`. */
type Instruction = [code: number, jumpIfTrue: number, jumpIfFalse: number, operand: number];

export interface FilterTarget {
  arch: typeof Deno.build.arch;
  pid: number;
  landlockAbi: number;
}

const ALLOW = 0x7fff_0000;
const KILL_PROCESS = 0x8000_0000;
/** Fails with EACCES, as Landlock does. */
const DENY = 0x0005_0000 | 13;
/** Fails with ENOSYS, so that libc falls back to an older syscall. */
const UNIMPLEMENTED = 0x0005_0000 | 38;
/** Returns 0 and does nothing. */
const IGNORE = 0x0005_0000;
const [LOAD, AND, JUMP_IF_EQUAL, JUMP_IF_GREATER, RETURN] = [0x20, 0x54, 0x15, 0x25, 0x06];
/** Offsets in `seccomp_data`. */
const [NUMBER_OFFSET, ARCH_OFFSET, ARGUMENTS_OFFSET] = [0, 4, 16];
const AUDIT_ARCH = { x86_64: 0xc000_003e, aarch64: 0xc000_00b7 };
/** The last syscall of Linux 6.1. Later ones, such as `fchmodat2`, and the x32 ABI are unimplemented. */
const LAST_KNOWN_SYSCALL = 450;

const [AF_UNIX, AF_INET, AF_INET6] = [1, 2, 10];
const [SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_TYPE_MASK] = [1, 2, 5, 0xf];
const [IPPROTO_TCP, IPPROTO_UDP] = [6, 17];
const MSG_FASTOPEN = 0x2000_0000;
const CLONE_THREAD = 0x1_0000;
/** `CLONE_PARENT`, and every flag that creates a namespace. */
const CLONE_ESCAPE_FLAGS = 0x7e02_8000;
const [PR_SET_PDEATHSIG, PR_SET_DUMPABLE] = [1, 4];
const [F_SETOWN, F_SETOWN_EX, FIOSETOWN, SIOCSPGRP] = [8, 15, 0x8901, 0x8902];
const [FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR] = [0x4008_6602, 0x401c_5820];
const [S_IFMT, S_IFREG, S_IFDIR] = [0o170000, 0o100000, 0o040000];
const [O_ACCMODE, O_TRUNC] = [3, 0x200];

// deno-fmt-ignore
const DENIED_SYSCALLS: Syscall[] = [
  // Other programs and processes.
  "execveat", "ptrace", "process_vm_readv", "process_vm_writev", "tkill", "rt_sigqueueinfo",
  "rt_tgsigqueueinfo", "pidfd_open", "pidfd_send_signal",
  // Scheduling, of other processes too.
  "setpriority", "ioprio_set", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler",
  // Landlock does not cover `listen` on an unbound socket.
  "listen", "accept", "accept4",
  // Landlock does not cover file metadata.
  "chown", "fchown", "lchown", "fchownat", "setxattr", "lsetxattr", "fsetxattr", "removexattr",
  "lremovexattr", "fremovexattr",
  // Objects that all of a user's processes share.
  "add_key", "keyctl", "request_key", "mq_open", "mq_unlink", "msgctl", "msgget", "msgrcv", "msgsnd", "semctl",
  "semget", "semop", "semtimedop", "shmat", "shmctl", "shmget",
  // Operations on an io_uring would bypass this filter. The others are large kernel interfaces that Deno never uses.
  "io_uring_setup", "bpf", "perf_event_open", "userfaultfd", "unshare", "setns",
];

const TIMESTAMP_SYSCALLS: Syscall[] = ["utime", "utimes", "futimesat", "utimensat"];

const denyAll = (...syscalls: Syscall[]) => syscalls.map((syscall): Rule => [syscall, DENY]);
const allowOnly = (syscall: Syscall, ...alternatives: Condition[][]): Rule[] => [
  ...alternatives.map((conditions): Rule => [syscall, ALLOW, ...conditions]),
  [syscall, DENY],
];

/** The exceptions and additions for a `command` server. They precede the other rules. */
function listCommandRules({ sockets }: KernelRules, { pid, landlockAbi }: FilterTarget): Rule[] {
  const allowAll = (...syscalls: Syscall[]) => syscalls.map((syscall): Rule => [syscall, ALLOW]);
  return [
    ...allowAll("fork", "vfork"),
    ["clone", ALLOW, [0, 0, CLONE_ESCAPE_FLAGS]],
    // The launcher measures and kills the process group, so no process may leave it.
    ["setsid", IGNORE],
    ["setpgid", IGNORE],
    // With its scopes, Landlock limits signals to the server's own processes.
    ...landlockAbi >= LANDLOCK_ABI.scopes ? allowAll("kill", "tgkill", "tkill") : [],
    ["kill", ALLOW, [0, -pid >>> 0]],
    // It would hide the process's file descriptors from the launcher, which measures its deleted files.
    ["prctl", IGNORE, [0, PR_SET_DUMPABLE]],
    // Such memory is not part of any process's resident set.
    ["memfd_create", UNIMPLEMENTED],
    ["memfd_secret", UNIMPLEMENTED],
    // Before ABI 9, Landlock does not restrict the path that a Unix socket connects to.
    ...sockets.length === 0 ? [["socket", DENY, [0, AF_UNIX]] satisfies Rule] : [],
    // Rust's standard library starts a process with such a pair.
    ["socketpair", ALLOW, [0, AF_UNIX], [1, SOCK_SEQPACKET, SOCK_TYPE_MASK]],
    // It would apply to any file that the server can open for reading.
    ["fchmod", IGNORE],
    // They would apply to any file of the launcher's user. Copying a file calls them, so they report success.
    ...TIMESTAMP_SYSCALLS.map((syscall): Rule => [syscall, IGNORE]),
  ];
}

function listProcessRules(pid: number): Rule[] {
  return [
    ...denyAll("fork", "vfork"),
    ...allowOnly("clone", [[0, CLONE_THREAD, CLONE_THREAD]]),
    // Its flags are in memory, which a filter cannot read.
    ["clone3", UNIMPLEMENTED],
    ...allowOnly("kill", [[0, pid]]),
    ...allowOnly("tgkill", [[0, pid]]),
    ...allowOnly("prlimit64", [[0, 0]]),
    ["prctl", DENY, [0, PR_SET_PDEATHSIG]],
    // The owner of a descriptor receives SIGIO.
    ...[F_SETOWN, F_SETOWN_EX].map((command): Rule => ["fcntl", DENY, [1, command]]),
    ...[FIOSETOWN, SIOCSPGRP].map((request): Rule => ["ioctl", DENY, [1, request]]),
  ];
}

function listSocketRules({ ports, canBindUdp }: KernelRules): Rule[] {
  const unixStream: Condition[] = [[0, AF_UNIX], [1, SOCK_STREAM, SOCK_TYPE_MASK]];
  // Landlock's port rules do not apply to other protocols, such as MPTCP and SCTP.
  const protocols = [[SOCK_STREAM, 0], [SOCK_STREAM, IPPROTO_TCP], [SOCK_DGRAM, 0], [
    SOCK_DGRAM,
    IPPROTO_UDP,
  ]] as const;
  const ipSockets = (ports === "any" || ports.length > 0 ? [AF_INET, AF_INET6] : []).flatMap((family) =>
    protocols.map(([type, protocol]): Condition[] => [[0, family], [1, type, SOCK_TYPE_MASK], [2, protocol]])
  );
  return [
    ...allowOnly("socket", unixStream, ...ipSockets),
    ...allowOnly("socketpair", unixStream),
    ...canBindUdp ? [] : denyAll("bind"),
    // TCP Fast Open connects without `connect`, which older versions of Landlock do not check.
    ["sendto", DENY, [3, MSG_FASTOPEN, MSG_FASTOPEN]],
    ["sendmsg", DENY, [2, MSG_FASTOPEN, MSG_FASTOPEN]],
    ["sendmmsg", DENY, [3, MSG_FASTOPEN, MSG_FASTOPEN]],
  ];
}

/** Landlock does not cover `chmod`, so it never runs. It reports success where Deno calls it implicitly. */
function listChmodRules({ ignoresChmod }: KernelRules): Rule[] {
  return ([["chmod", 1], ["fchmodat", 2]] as const).flatMap(([syscall, modeIndex]): Rule[] => [
    // `caches` sets this mode on its directory, which is already inside a private one.
    [syscall, IGNORE, [modeIndex, 0o700]],
    // `fs.cp` passes its source's `st_mode`, with the type bits, and has already applied a file's with `fchmod`.
    ...[S_IFREG, S_IFDIR].map((type): Rule => [syscall, IGNORE, [modeIndex, type, S_IFMT]]),
    [syscall, ignoresChmod ? IGNORE : DENY],
  ]);
}

function listFileRules({ canSetMetadata }: KernelRules, landlockAbi: number): Rule[] {
  // Without Landlock's right to truncate, `O_TRUNC` empties a file that is not opened for writing.
  const truncationRules = [0, O_ACCMODE].flatMap((mode): Rule[] => [
    ["open", DENY, [1, O_TRUNC | mode, O_TRUNC | O_ACCMODE]],
    ["openat", DENY, [2, O_TRUNC | mode, O_TRUNC | O_ACCMODE]],
  ]);
  return [
    ...canSetMetadata ? [] : denyAll("fchmod", ...TIMESTAMP_SYSCALLS),
    ...[FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR].map((request): Rule => ["ioctl", DENY, [1, request]]),
    ["openat2", UNIMPLEMENTED],
    ...landlockAbi >= LANDLOCK_ABI.truncate ? [] : [...denyAll("truncate"), ...truncationRules],
  ];
}

/** Each failed comparison jumps past the rule's last instruction, to the next rule. */
function compileRule([syscall, action, ...conditions]: Rule, arch: FilterTarget["arch"]): Instruction[] {
  const number = SYSCALL_NUMBERS[syscall][arch === "x86_64" ? 0 : 1];
  if (number === undefined) return [];
  const instructions: Instruction[] = [[RETURN, 0, 0, action]];
  for (const [index, value, mask = 0xffff_ffff] of conditions) {
    instructions.unshift(
      [LOAD, 0, 0, ARGUMENTS_OFFSET + 8 * index],
      [AND, 0, 0, mask],
      [JUMP_IF_EQUAL, 0, instructions.length, value],
    );
  }
  return [[LOAD, 0, 0, NUMBER_OFFSET], [JUMP_IF_EQUAL, 0, instructions.length, number], ...instructions];
}

/** Returns a classic BPF program, in which each element is one little-endian `sock_filter`. */
export function compileSeccompFilter(
  rules: KernelRules,
  { arch, pid, landlockAbi }: FilterTarget,
): BigUint64Array<ArrayBuffer> {
  const instructions: Instruction[] = [
    // Another architecture's syscalls have other numbers.
    [LOAD, 0, 0, ARCH_OFFSET],
    [JUMP_IF_EQUAL, 1, 0, AUDIT_ARCH[arch]],
    [RETURN, 0, 0, KILL_PROCESS],
    [LOAD, 0, 0, NUMBER_OFFSET],
    [JUMP_IF_GREATER, 0, 1, LAST_KNOWN_SYSCALL],
    [RETURN, 0, 0, UNIMPLEMENTED],
    ...[
      ...rules.canSpawn ? listCommandRules(rules, { arch, pid, landlockAbi }) : [],
      ...denyAll(...DENIED_SYSCALLS),
      ...listProcessRules(pid),
      ...listSocketRules(rules),
      ...listChmodRules(rules),
      ...listFileRules(rules, landlockAbi),
    ].flatMap((rule) => compileRule(rule, arch)),
    [RETURN, 0, 0, ALLOW],
  ];
  return BigUint64Array.from(
    instructions,
    ([code, jumpIfTrue, jumpIfFalse, operand]) =>
      BigInt(code | jumpIfTrue << 16) | BigInt(jumpIfFalse) << 24n | BigInt(operand) << 32n,
  );
}
