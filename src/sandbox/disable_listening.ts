/**
 * Deno's net permission covers listening too, so this replaces the APIs that listen. It gives a clear error, and is
 * not a barrier: a nested Worker has the originals, and only the kernel rules stop those.
 * @module
 */

function refuseListening(): never {
  throw new Deno.errors.NotCapable(
    "A plugin cannot listen on a socket. Receive requests through host.registerWebhook.",
  );
}

/** Without `hasNetwork`, Deno's permissions already refuse Node's APIs, which are slow to load. */
export function disableListening(hasNetwork: boolean): void {
  for (const name of ["listen", "listenTls", "serve"]) {
    Object.defineProperty(Deno, name, { value: refuseListening });
  }
  if (!hasNetwork) return;
  process.getBuiltinModule("node:net").Server.prototype.listen = refuseListening;
  process.getBuiltinModule("node:dgram").Socket.prototype.bind = refuseListening;
}
