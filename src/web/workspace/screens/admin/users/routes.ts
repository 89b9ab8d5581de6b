export const USERS_ROUTE = "/api/admin/users";
export const REMOVED_USERS_ROUTE = "/api/admin/removed-users";

export const getUserRoute = (username: string) => `${USERS_ROUTE}/${encodeURIComponent(username)}`;
