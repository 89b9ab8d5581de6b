/** Recognizes, in text from a server, the errors of access that its sandbox refused. */
import type { PluginSpec } from "../../../../protocol/deployment.ts";
import type { Denial } from "../../../../protocol/mcp_server.ts";
import { PADDING_MARKER, UNPADDED_DIRECTORY } from "../../../../protocol/npm_path_padding.ts";

const DENO_DENIAL = /Requires (net|read|write|env|run|ffi|sys|import|all) access(?: to "([^"]{1,500})")?/g;
/** `EACCES` as Python and Node.js print it, and then as Go, shells and `perror` do. */
const KERNEL_DENIAL =
  /permission denied(?::|, \w+) '(\/[^']{1,500})'|(?<![^\s'"])(\/[^\s:'"]{1,500})['"]?: permission denied/gi;

const UNGRANTABLE_PATH = /^\/(proc|sys|dev)(\/|$)|^\/$/;

function createDenial(kind: string, subject: string, isGrantable = true): Denial {
  return {
    kind,
    subject,
    grant: isGrantable ? `permissions: { ${kind}: [${JSON.stringify(subject)}] }` : null,
  };
}

function toDenoDenial(kind: string, subject: string): Denial {
  const isOwnFile = subject.includes(PADDING_MARKER) || subject.includes(`/${UNPADDED_DIRECTORY}`);
  const isPrivatePath = /^\/(nonexistent|tmp)(\/|$)|^[^/]/.test(subject);
  if (kind === "write" && (isPrivatePath || isOwnFile)) {
    return { kind, subject, grant: "permissions: { data: true }" };
  }
  const isPath = kind === "read" || kind === "write";
  const isGrantable = isPath
    ? subject.startsWith("/") && !isOwnFile && !UNGRANTABLE_PATH.test(subject)
    : (kind === "net" || kind === "env") && subject !== "";
  return createDenial(kind, subject, isGrantable);
}

/** The kernel does not say which access it refused, so the kind is the next one that the path lacks. */
function toKernelDenial(path: string, { permissions: { read, execute } }: PluginSpec): Denial {
  const isGrantable = !UNGRANTABLE_PATH.test(path);
  if (execute && /\/s?bin\/[^/]+$/.test(path)) return createDenial("execute", path, isGrantable);
  const isReadable = [...read, ...execute ?? []].some((grant) => `${path}/`.startsWith(`${grant}/`));
  return createDenial(isReadable ? "write" : "read", path, isGrantable);
}

/** `text` must have a bounded length. A server can forge a denial, so an operator decides on each grant. */
export function findDenials(text: string, spec: PluginSpec): Denial[] {
  return [
    ...text.matchAll(DENO_DENIAL).map(([, kind, subject = ""]) => toDenoDenial(kind!, subject)),
    ...text.matchAll(KERNEL_DENIAL).map(([, quoted, bare]) => toKernelDenial((quoted ?? bare)!, spec)),
  ];
}
