/** Entry point of a child process of `bulkhead users`. It may access the database, and for `remove` users' directories. */
import { removeUserDirectories } from "../../lib/fs/remove_user_directories.ts";
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import { formatTable } from "../../lib/text/table.ts";
import { ADMIN_ROLE } from "../../protocol/access/policy.ts";
import { COMMAND_ACTOR } from "../../protocol/events.ts";
import { AccountError } from "../../protocol/http/account_errors.ts";
import { normalizeUsername } from "../../protocol/http/account_rules.ts";
import { allowIdentity, listBlockedIdentities } from "../../storage/accounts/identities.ts";
import { hashPassword } from "../../storage/accounts/passwords.ts";
import { changeRoles } from "../../storage/accounts/roles.ts";
import { removeUser, setDisabled, setPassword } from "../../storage/accounts/user_changes.ts";
import { createUser, findUser, getSignInMethod, listUsers } from "../../storage/accounts/users.ts";
import type { Database } from "../../storage/database.ts";
import { formatDate, requireRoleHolder, requireUser } from "./accounts.ts";
import { serveStorageTask } from "./serve_task.ts";

export type UsersRequest =
  | { action: "list" }
  | { action: "add"; name: string; password: string; isAdmin: boolean }
  | { action: "passwd"; name: string; password: string; keepTokens: boolean }
  | { action: "disable" | "enable"; name: string }
  | { action: "grant" | "revoke"; name: string; role: string }
  /** Each of `userRoots` contains `PLUGIN/USER_ID` directories. */
  | { action: "remove"; name: string; userRoots: string[] };

async function formatUsers(db: Database): Promise<string> {
  const rows = (await listUsers(db)).map((user) => [
    user.username,
    user.isAdmin ? "admin" : "user",
    user.disabled ? "disabled" : "active",
    getSignInMethod(user),
    formatDate(user.signedInAt),
    user.id,
    user.roles.filter((role) => role !== ADMIN_ROLE).join(", "),
  ]);
  const removedRows = (await listBlockedIdentities(db)).map((
    { id, username },
  ) => [username, "-", "removed", "oidc", "-", id]);
  return formatTable([
    ["NAME", "ROLE", "STATE", "SIGN-IN", "LAST SIGN-IN", "ID", "OTHER ROLES"],
    ...rows,
    ...removedRows,
  ]);
}

async function addUser(db: Database, username: string, password: string, isAdmin: boolean): Promise<string> {
  if (
    !await createUser(db, { username, isAdmin, passwordHash: await hashPassword(password) }, COMMAND_ACTOR)
  ) {
    throw new Error(`The username "${username}" is taken.`);
  }
  return `Added the ${isAdmin ? "admin" : "user"} ${username}.`;
}

async function changePassword(
  db: Database,
  name: string,
  password: string,
  keepTokens: boolean,
): Promise<string> {
  const passwordHash = await hashPassword(password);
  const user = await requireUser(db, name);
  if (user.oidcIdentity) throw new AccountError("no_password");
  if (!await setPassword(db, user, passwordHash, { keepTokens }, COMMAND_ACTOR)) {
    throw new AccountError("account_changed");
  }
  const consequence = keepTokens
    ? "logins have ended; their API tokens have not"
    : "logins and API tokens have ended";
  return `Changed the password of ${user.username}. Their ${consequence}.`;
}

/** `name` is an account, or else the name or id of a removed user of the identity provider. */
async function enableUser(db: Database, name: string): Promise<string> {
  const matches = await findUser(db, name) ? [] : (await listBlockedIdentities(db))
    .filter(({ id, username }) => id === name || normalizeUsername(username) === normalizeUsername(name));
  if (matches.length > 1) {
    throw new Error(`Several removed users had the name "${name}". Give an ID from "bulkhead users list".`);
  }
  if (matches[0]) {
    await allowIdentity(db, matches[0], COMMAND_ACTOR);
    return `${matches[0].username} may sign in again, and then gets a new account.`;
  }
  const user = await requireUser(db, name);
  await setDisabled(db, user, false, COMMAND_ACTOR);
  return `The user ${user.username} is enabled.`;
}

async function changeRole(
  db: Database,
  name: string,
  action: "grant" | "revoke",
  role: string,
): Promise<string> {
  const { id, username, grantedRoles: before } = await requireRoleHolder(db, name);
  const { grantedRoles, providerRoles } = await changeRoles(db, id, { [action]: [role] }, COMMAND_ACTOR);
  const roles = [...grantedRoles, ...providerRoles.map((each) => `${each} (identity provider)`)];
  const prefix = before.length === grantedRoles.length ? "Nothing changed. " : "";
  return `${prefix}The roles of ${username}: ${roles.join(", ") || "none"}.`;
}

/** Resolves to the text to print. */
async function handleRequest(db: Database, request: UsersRequest): Promise<string> {
  switch (request.action) {
    case "list":
      return await formatUsers(db);
    case "add":
      return await addUser(db, request.name, request.password, request.isAdmin);
    case "passwd":
      return await changePassword(db, request.name, request.password, request.keepTokens);
    case "grant":
    case "revoke":
      return await changeRole(db, request.name, request.action, request.role);
    case "enable":
      return await enableUser(db, request.name);
    case "disable": {
      const user = await requireUser(db, request.name);
      await setDisabled(db, user, true, COMMAND_ACTOR);
      return `The user ${user.username} is disabled.`;
    }
    case "remove": {
      const user = await requireUser(db, request.name);
      await removeUser(db, user, COMMAND_ACTOR);
      await removeUserDirectories(request.userRoots, user.id);
      const note = user.oidcIdentity ? ' Their sign-ins are refused until "bulkhead users enable".' : "";
      return `The user ${user.username} is removed.${note}`;
    }
  }
}

await serveStorageTask<UsersRequest>(async (db, request) =>
  console.log(escapeControlCharacters(await handleRequest(db, request)))
);
