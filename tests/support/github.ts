/** A mock of GitHub on loopback: the OAuth web flow, two REST routes, and signed webhook deliveries. */
import { createHmac, hash } from "node:crypto";
import { join } from "node:path";
import { ROOT } from "./server.ts";

const GITHUB_CLIENT = { client_id: "Iv1.0123456789abcdef", client_secret: "github-client-secret" };

export function startGithub() {
  const grantsByCode = new Map();
  const loginsByToken = new Map();

  /** The user who is signed in has authorized the app before, so GitHub redirects at once. */
  function handleAuthorization(query) {
    const code = crypto.randomUUID();
    grantsByCode.set(code, { ...Object.fromEntries(query), login: github.signedInLogin });
    return Response.redirect(
      `${query.get("redirect_uri")}?${new URLSearchParams({ code, state: query.get("state") })}`,
    );
  }

  function exchangeCode(form) {
    const grant = grantsByCode.get(form.get("code"));
    grantsByCode.delete(form.get("code"));
    if (Object.entries(GITHUB_CLIENT).some(([key, value]) => form.get(key) !== value)) {
      return { error: "incorrect_client_credentials" };
    }
    if (
      grant?.code_challenge !==
        hash("sha256", form.get("code_verifier") ?? "", "base64url")
    ) {
      return { error: "bad_verification_code" };
    }
    const token = `gho_${crypto.randomUUID().replaceAll("-", "")}`;
    loginsByToken.set(token, grant.login);
    return { access_token: token, token_type: "bearer", scope: grant.scope.replaceAll(" ", ",") };
  }

  /** Errors have the status 200 too, and the body is a form unless JSON is requested. */
  async function handleTokenRequest(request) {
    const form = new URLSearchParams(await request.text());
    const basic = /^Basic (.+)/.exec(request.headers.get("authorization") ?? "")
      ?.[1];
    const [id, secret] = atob(basic ?? "").split(":").map(decodeURIComponent);
    const result = exchangeCode(
      basic ? new Map([...form, ["client_id", id], ["client_secret", secret]]) : form,
    );
    const acceptsJson = request.headers.get("accept")?.includes("application/json");
    return acceptsJson ? Response.json(result) : new Response(new URLSearchParams(result));
  }

  function handleApiRequest({ headers }, { pathname, searchParams }) {
    if (!headers.has("user-agent")) {
      return new Response("A User-Agent header is required.", { status: 403 });
    }
    const login = loginsByToken.get(headers.get("authorization")?.replace(/^(Bearer|token) /, ""));
    if (!login) {
      return Response.json({ message: "Bad credentials" }, { status: 401 });
    }
    const titles = {
      "/issues": github.assignedTitles[login] ?? [],
      "/repos/acme/app/issues": [`An ${searchParams.get("state")} issue that ${login} can see`],
    }[pathname];
    if (!titles) {
      return Response.json({ message: "Not Found" }, { status: 404 });
    }
    return Response.json(titles.map((title, index) => ({
      id: 1000 + index,
      number: index + 1,
      title,
      html_url: `https://github.com/acme/app/issues/${index + 1}`,
      body: "Omitted.",
    })));
  }

  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const url = new URL(request.url);
    if (url.pathname === "/login/oauth/authorize") return handleAuthorization(url.searchParams);
    if (url.pathname === "/login/oauth/access_token") return handleTokenRequest(request);
    return handleApiRequest(request, url);
  });
  const url = `http://127.0.0.1:${server.addr.port}`;
  const github = {
    url,
    signedInLogin: "octocat",
    /** The titles of the issues that are assigned to each login. */
    assignedTitles: {},
    revokeTokens: () => loginsByToken.clear(),
    /** The `connections:` and `plugins:` of the github-issues example, with this mock's addresses. */
    config: {
      connections: {
        github: {
          title: "GitHub",
          origins: [url],
          oauth2: {
            authorization_url: `${url}/login/oauth/authorize`,
            token_url: `${url}/login/oauth/access_token`,
            ...GITHUB_CLIENT,
            scopes: ["repo"],
          },
        },
      },
      plugins: [{
        use: join(ROOT, "plugins/examples/github-issues"),
        config: { enabled: true, api_url: url },
        permissions: { connections: ["github"], triggers: ["schedules", "webhooks"] },
      }],
    },
    /** Sends a delivery, and resolves to the response's status. */
    async deliverEvent(webhookUrl, secret, event = "issues") {
      const body = JSON.stringify({ action: "assigned", issue: { number: 1, title: "Caf\u00e9" } }, null, 2);
      const headers = {
        "content-type": "application/json",
        "x-github-event": event,
        "x-github-delivery": crypto.randomUUID(),
        "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
      };
      const response = await fetch(webhookUrl, { method: "POST", headers, body });
      await response.body?.cancel();
      return response.status;
    },
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
  return github;
}
