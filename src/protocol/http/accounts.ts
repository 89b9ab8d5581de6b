/** The bodies of the `/api/auth` routes. Times are ISO 8601. */

/** `GET /api/auth/status`, which is open. */
export interface AuthStatus {
  needs_setup: boolean;
  password_login: boolean;
  /** Sign in by navigating to `/api/auth/oidc/login?next=<path>`. */
  oidc: boolean;
}

/** `GET /api/auth/me`, `POST /api/auth/login` and `POST /api/auth/setup`. */
export interface CurrentUser {
  user_id: string;
  username: string;
  is_admin: boolean;
  roles: string[];
  has_password: boolean;
  /** The `csrf_token` cookie, for a page on another origin that cannot read it. `null` for a bearer token. */
  csrf_token: string | null;
}

/** A row of `GET /api/auth/tokens`. */
export interface TokenListing {
  id: string;
  name: string;
  created_at: string;
  expires_at: string | null;
  pre_approved: boolean;
}

/** `POST /api/auth/tokens`: the only time that the token is shown. */
export interface CreatedToken extends TokenListing {
  token: string;
}

/** `GET /api/auth/token-policy`: what `auth.tokens` allows the caller. */
export interface TokenPolicyListing {
  max_days: number | null;
  pre_approved: boolean;
}

/** The page of an invitation or reset link. */
export const PASSWORD_LINK_PATH = "/password";

export interface CreatedLink {
  url: string;
  expires_at: string;
}

export interface UserListing {
  user_id: string;
  username: string;
  is_admin: boolean;
  granted_roles: string[];
  provider_roles: string[];
  disabled: boolean;
  /** `link`: the user has no password until they use an invitation or reset link. */
  sign_in: "password" | "oidc" | "link";
  signed_in_at: string | null;
}

/** `GET /api/admin/users`. */
export interface UsersListing {
  items: UserListing[];
  /** Removed users of the identity provider, whose sign-ins are refused. */
  removed: { user_id: string; username: string; removed_at: string }[];
  /** The roles that the config names. */
  roles: string[];
  password_login: boolean;
}
