/** The libc functions that `confine.ts` calls. This is Bulkhead's only use of FFI. */

const SIGNATURES = {
  __errno_location: { parameters: [], result: "pointer" },
  strerror: { parameters: ["i32"], result: "pointer" },
  open: { parameters: ["buffer", "i32"], result: "i32" },
  read: { parameters: ["i32", "buffer", "usize"], result: "i32" },
  write: { parameters: ["i32", "buffer", "usize"], result: "i32" },
  socket: { parameters: ["i32", "i32", "i32"], result: "i32" },
  connect: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  dup2: { parameters: ["i32", "i32"], result: "i32" },
  clearenv: { parameters: [], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  chdir: { parameters: ["buffer"], result: "i32" },
  setenv: { parameters: ["buffer", "buffer", "i32"], result: "i32" },
  execv: { parameters: ["buffer", "buffer"], result: "i32" },
  nice: { parameters: ["i32"], result: "i32" },
  getppid: { parameters: [], result: "i32" },
  capget: { parameters: ["buffer", "buffer"], result: "i32" },
  capset: { parameters: ["buffer", "buffer"], result: "i32" },
  prctl: { parameters: ["i32", "usize", "buffer", "usize", "usize"], result: "i32" },
  // libc has no wrappers for Landlock. The first parameter of these is the syscall number.
  createRuleset: { name: "syscall", parameters: ["usize", "buffer", "usize", "usize"], result: "i32" },
  addRule: { name: "syscall", parameters: ["usize", "i32", "i32", "buffer", "usize"], result: "i32" },
  restrictSelf: { name: "syscall", parameters: ["usize", "i32", "usize"], result: "i32" },
} as const;

export const libc = Deno.dlopen("libc.so.6", SIGNATURES).symbols;
const errno = new Deno.UnsafePointerView(libc.__errno_location()!);

export const getErrno = (): number => errno.getInt32();
export const describeErrno = (): string => Deno.UnsafePointerView.getCString(libc.strerror(getErrno())!);
export const encodeCString = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(`${text}\0`);

/** Returns `result`, or throws with `errno` if it is negative. */
export function checkResult(operation: string, result: number): number {
  if (result < 0) throw new Error(`${operation}: ${describeErrno()}`);
  return result;
}

/** Returns one buffer with the 64-bit words that `createHeader` returns, followed by the data that they point to. */
export function packWithPointers(
  wordCount: number,
  chunks: Uint8Array[],
  createHeader: (addresses: bigint[]) => bigint[],
): Uint8Array<ArrayBuffer> {
  const buffer = new ArrayBuffer(chunks.reduce((size, chunk) => size + chunk.length, 8 * wordCount));
  const bytes = new Uint8Array(buffer);
  const base = Deno.UnsafePointer.value(Deno.UnsafePointer.of(bytes));
  let offset = 8 * wordCount;
  const addresses = chunks.map((chunk) => {
    bytes.set(chunk, offset);
    offset += chunk.length;
    return base + BigInt(offset - chunk.length);
  });
  new BigUint64Array(buffer, 0, wordCount).set(createHeader(addresses));
  return bytes;
}
