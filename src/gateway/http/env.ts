/** What routes receive: services when they are registered, and `c.env` with each request. */
import type { Principal } from "../../sdk/types/plugin_api.ts";
import type { Authenticator } from "../accounts/authenticator.ts";
import type { Services } from "../services.ts";
import type { BodyReader } from "./body.ts";

export interface RouteServices extends Services {
  auth: Authenticator;
  bodyReader: BodyReader;
}

export interface Caller {
  principal: Principal;
  username: string;
  /** Tools that need approval run without a prompt. */
  preApproved: boolean;
  /** The id of the cookie's login; `null` for a bearer token. Not a credential. */
  loginId: string | null;
  /** The id of the bearer token, if the request has one. Not a credential. */
  tokenId?: string;
  /** The grant of an OAuth access token. With an `agent`, the token is valid only for `/mcp/AGENT`. */
  grant?: { id: string; agent: string | null };
}

/** The environment of routes that need no credential. */
export interface OpenEnv {
  Bindings: {
    requestId: string;
    info: Deno.ServeHandlerInfo;
    /** Decoded, and without the prefix of `public_url`. */
    path: string;
  };
}

/** The environment of routes that need an authenticated caller. */
export interface ApiEnv {
  Bindings: OpenEnv["Bindings"] & { caller: Caller };
}
