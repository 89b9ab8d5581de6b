/** Interprets the compiled filter, which covers arm64 and the syscalls that JavaScript cannot make. */
import assert from "node:assert/strict";
import { compileSeccompFilter } from "../../src/launcher/isolation/kernel/seccomp.ts";

const [ALLOW, DENY, UNIMPLEMENTED, KILL] = [0x7fff0000, 0x5000d, 0x50026, 0x80000000];
const PID = 4321;
const TARGETS = {
  x86_64: {
    auditArch: 0xc000003e,
    socket: 41,
    sendto: 44,
    listen: 50,
    clone: 56,
    kill: 62,
    ptrace: 101,
    prctl: 157,
    openat: 257,
  },
  aarch64: {
    auditArch: 0xc00000b7,
    socket: 198,
    sendto: 206,
    listen: 201,
    clone: 220,
    kill: 129,
    ptrace: 117,
    prctl: 167,
    openat: 56,
  },
};

function evaluateFilter(filter, auditArch, number, args) {
  const words = [number, auditArch, 0, 0, ...args.flatMap((value) => [value, 0])];
  let accumulator = 0;
  for (let index = 0;; index++) {
    const [code, jumpIfTrue, jumpIfFalse, operand] = [[0n, 16], [16n, 8], [24n, 8], [32n, 32]]
      .map(([shift, bits]) => Number(BigInt.asUintN(bits, filter[index] >> shift)));
    if (code === 0x06) return operand;
    if (code === 0x20) accumulator = words[operand / 4] ?? 0;
    else if (code === 0x54) accumulator = (accumulator & operand) >>> 0;
    else {index += (code === 0x15 ? accumulator === operand : accumulator > operand)
        ? jumpIfTrue
        : jumpIfFalse;}
  }
}

for (const [arch, { auditArch, ...syscalls }] of Object.entries(TARGETS)) {
  const compileFilter = (ports = [], landlockAbi = 11) =>
    compileSeccompFilter({ ports }, { arch, pid: PID, landlockAbi });
  const assertActions = (filter, cases) => {
    for (const [expected, syscall, ...args] of cases) {
      assert.equal(
        evaluateFilter(filter, auditArch, syscalls[syscall] ?? syscall, args),
        expected,
        `${syscall}(${args})`,
      );
    }
  };

  Deno.test(`${arch}: a syscall of another architecture kills the process`, () => {
    assert.equal(evaluateFilter(compileFilter(), 0x40000003, 1, []), KILL);
  });

  Deno.test(`${arch}: io_uring, x32 and unknown syscalls fail`, () => {
    assertActions(compileFilter(), [[DENY, 425], [UNIMPLEMENTED, 452], [
      UNIMPLEMENTED,
      0x40000000 + syscalls.socket,
    ]]);
  });

  Deno.test(`${arch}: a process creates only threads, and signals only itself`, () => {
    assertActions(compileFilter(), [
      [ALLOW, "clone", 0x3d0f00],
      [DENY, "clone", 17],
      [ALLOW, "kill", PID],
      [DENY, "kill", 0],
      [DENY, "kill", PID + 1],
      [DENY, "ptrace"],
      [DENY, "prctl", 1],
      [ALLOW, "prctl", 15],
    ]);
  });

  Deno.test(`${arch}: without ports, only Unix stream sockets can be created`, () => {
    assertActions(compileFilter(), [[ALLOW, "socket", 1, 0x80001], [DENY, "socket", 1, 2], [
      DENY,
      "socket",
      2,
      1,
    ], [DENY, "socket", 10, 2]]);
  });

  Deno.test(`${arch}: with ports, only TCP and UDP clients are allowed`, () => {
    assertActions(compileFilter([443]), [
      [ALLOW, "socket", 2, 1, 0],
      [ALLOW, "socket", 10, 2, 17],
      [DENY, "socket", 2, 1, 262],
      [DENY, "socket", 2, 3, 0],
      [DENY, "socket", 16, 2, 0],
      [DENY, "listen"],
      [DENY, "sendto", 3, 0, 0, 0x20000000],
      [ALLOW, "sendto", 3, 0, 0, 0x4000],
    ]);
  });

  Deno.test(`${arch}: before Landlock ABI 3, a read-only open cannot truncate`, () => {
    assertActions(compileFilter([], 2), [[DENY, "openat", 0, 0, 0x200], [ALLOW, "openat", 0, 0, 0x201]]);
  });
}
