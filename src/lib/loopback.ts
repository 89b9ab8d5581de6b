/** Whether `host` is `localhost` or a loopback address. An IPv6 address may have brackets. */
export function isLoopback(host: string): boolean {
  return /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|::1|\[::1\])$/.test(host);
}

export function isLoopbackHttpUrl({ protocol, hostname }: URL): boolean {
  return protocol === "http:" && isLoopback(hostname);
}

/** Whether requests to `url` are encrypted or stay on this machine. */
export function isSecureUrl(url: URL): boolean {
  return url.protocol === "https:" || isLoopbackHttpUrl(url);
}

/**
 * Whether a connection to `hostname`, in the canonical form of `URL.hostname`, reaches this machine. Unlike
 * `isLoopback` it accepts the unspecified address, which as a listen address means every interface.
 */
export function isLocalDestination(hostname: string): boolean {
  return isLoopback(hostname) || /^(?:0\.0\.0\.0|\[::\]|\[::ffff:(?:7f[\da-f:]+|0:0)\])$/.test(hostname);
}
