/** An HTTP client with a cookie jar, for sign-in tests that need no browser. */
import assert from "node:assert/strict";
import { PASSWORD } from "./server.ts";

/** `headers` go with every request. Requests resolve to `{ status, headers, body }` and follow no redirect. */
export function createCookieClient(base, headers = {}, fetchOptions = {}) {
  const jar = new Map();

  function storeCookie(line) {
    const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
    if (/max-age=0/i.test(line)) jar.delete(name);
    else jar.set(name, { value, line, path: /path=([^;]+)/i.exec(line)?.[1] ?? "/" });
  }

  const self = {
    jar,
    /** `target` is a path below `base`, or a whole URL. A header given as `undefined` is left out. */
    async call(method, target, body = undefined, extraHeaders = {}) {
      const url = new URL(target.startsWith("/") ? base + target : target);
      const cookie = [...jar].filter(([, { path }]) => url.pathname.startsWith(path))
        .map(([name, { value }]) => `${name}=${value}`).join("; ");
      const requestHeaders = {
        cookie,
        "x-csrf-token": jar.get("csrf_token")?.value,
        ...headers,
        ...extraHeaders,
      };
      const response = await fetch(url, {
        ...fetchOptions,
        method,
        body: body instanceof URLSearchParams ? body : JSON.stringify(body),
        headers: Object.entries(requestHeaders).filter(([, value]) => value),
        redirect: "manual",
      });
      response.headers.getSetCookie().forEach(storeCookie);
      const isJson = response.headers.get("content-type")?.startsWith("application/json");
      return {
        status: response.status,
        headers: response.headers,
        body: await (isJson ? response.json() : response.text()),
      };
    },
    get: (target, extraHeaders = {}) => self.call("GET", target, undefined, extraHeaders),
    post: (target, body = {}, extraHeaders = {}) => self.call("POST", target, body, extraHeaders),
    login: (username, password = PASSWORD) => self.post("/api/auth/login", { username, password }),
    me: () => self.get("/api/auth/me"),
  };
  return self;
}

/** A cookie client that has signed in with `PASSWORD`. */
export async function createSignedInClient(base, username) {
  const user = createCookieClient(base);
  assert.equal((await user.login(username)).status, 200);
  return user;
}
