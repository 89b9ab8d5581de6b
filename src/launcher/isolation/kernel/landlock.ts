/** Compiles `KernelRules` to a Landlock ruleset. The constants are those of `linux/landlock.h`. */
import type { KernelRules } from "./rules.ts";

/** The ABI version that introduced each feature. */
export const LANDLOCK_ABI = { refer: 2, truncate: 3, tcp: 4, ioctl: 5, scopes: 6, unixSockets: 9, udp: 10 };

const EXECUTE = 1 << 0;
const WRITE_FILE = 1 << 1;
const READ_FILE = 1 << 2;
const READ_DIR = 1 << 3;
const REMOVE_DIR = 1 << 4;
const REMOVE_FILE = 1 << 5;
const MAKE_DIR = 1 << 7;
const MAKE_REG = 1 << 8;
/** Includes the rights to create devices, sockets, FIFOs and symbolic links, which no rule allows. */
const ABI_1_RIGHTS = (1 << 13) - 1;
const REFER = 1 << 13;
const TRUNCATE = 1 << 14;
const IOCTL_DEV = 1 << 15;
const RESOLVE_UNIX = 1 << 16;
/** The kernel refuses any other right on a path that is not a directory. */
export const FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX;
/** A recursive removal needs `READ_DIR`. */
const WRITE_RIGHTS = WRITE_FILE | TRUNCATE | READ_DIR | REMOVE_DIR | REMOVE_FILE | MAKE_DIR | MAKE_REG |
  REFER;

const BIND_TCP = 1 << 0;
const CONNECT_TCP = 1 << 1;
const BIND_UDP = 1 << 2;
const CONNECT_SEND_UDP = 1 << 3;

const SCOPE_ABSTRACT_UNIX_SOCKET = 1 << 0;
const SCOPE_SIGNAL = 1 << 1;

export interface LandlockRuleset {
  /** The fields of `landlock_ruleset_attr`: the rights that are denied unless a rule allows them. */
  handled: [filesystem: number, network: number, scopes: number];
  paths: [path: string, rights: number][];
  ports: [port: number, rights: number][];
}

/** Uses every right that version `abi` has. */
export function compileLandlockRuleset(rules: KernelRules, abi: number): LandlockRuleset {
  const selectRights = (feature: keyof typeof LANDLOCK_ABI, rights: number) =>
    abi >= LANDLOCK_ABI[feature] ? rights : 0;
  const filesystem = ABI_1_RIGHTS | selectRights("refer", REFER) | selectRights("truncate", TRUNCATE) |
    selectRights("ioctl", IOCTL_DEV) | selectRights("unixSockets", RESOLVE_UNIX);
  const connectRights = rules.ports === "any" ? 0 : CONNECT_TCP | CONNECT_SEND_UDP;
  const network =
    (selectRights("tcp", BIND_TCP | CONNECT_TCP) | selectRights("udp", BIND_UDP | CONNECT_SEND_UDP)) &
    (BIND_TCP | BIND_UDP | connectRights);
  const createRules = <Key>(keys: Key[], rights: number): [Key, number][] =>
    rights === 0 ? [] : keys.map((key) => [key, rights]);
  return {
    handled: [filesystem, network, selectRights("scopes", SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL)],
    paths: [
      ...createRules(rules.read, READ_FILE | READ_DIR),
      ...createRules(rules.write, WRITE_RIGHTS & filesystem),
      ...createRules(rules.execute, READ_FILE | EXECUTE),
      ...createRules(rules.sockets, RESOLVE_UNIX & filesystem),
    ],
    ports: [
      ...createRules(rules.ports === "any" ? [] : rules.ports, connectRights & network),
      // A DNS query is sent from an ephemeral port, and `getaddrinfo` sorts addresses by connecting to their port 0.
      ...createRules([0], (BIND_UDP | CONNECT_SEND_UDP) & network),
    ],
  };
}
