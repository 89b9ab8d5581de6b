import type { Command } from "@commander-js/extra-typings";
import { throwIfInvalid } from "../../protocol/http/account_errors.ts";
import { getUsernameError } from "../../protocol/http/account_rules.ts";
import { loadStorageConfig } from "../../launcher/config/load_config.ts";
import { listUserRoots } from "../../launcher/config/user_directories.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import type { UsersRequest } from "../tasks/users_main.ts";
import { readPassword } from "../password_input.ts";
import type { GetHostPaths } from "../options.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  async function runUsersTask(request: UsersRequest): Promise<void> {
    const task = new URL("../tasks/users_main.ts", import.meta.url);
    const paths = request.action === "remove" ? request.userRoots : [];
    const config = await loadStorageConfig(getHostPaths());
    Deno.exitCode = await runStorageTask(config, task, request, { read: paths, write: paths });
  }

  const addUserCommand = (name: string, description: string) =>
    command.command(name).description(description).argument("<name>", "the username");

  addUserCommand("add", "create an account")
    .option("--admin", "make it an admin")
    .option("--password-stdin", "read the password from standard input")
    .action(async (name, { admin = false, passwordStdin }) => {
      throwIfInvalid(getUsernameError(name));
      await runUsersTask({
        action: "add",
        name,
        isAdmin: admin,
        password: await readPassword(passwordStdin),
      });
    });
  command.command("list").description("list the accounts").action(() => runUsersTask({ action: "list" }));
  addUserCommand("passwd", "set a new password, and end the user's logins and API tokens")
    .option("--keep-tokens", "keep their API tokens")
    .option("--password-stdin", "read the password from standard input")
    .action(async (name, { keepTokens = false, passwordStdin }) => {
      await runUsersTask({ action: "passwd", name, keepTokens, password: await readPassword(passwordStdin) });
    });
  addUserCommand("grant", 'give the user a role; "admin" makes an admin').argument(
    "<role>",
    "the role's name",
  )
    .action((name, role) => runUsersTask({ action: "grant", name, role }));
  addUserCommand("revoke", "undo grant").argument("<role>", "the role's name")
    .action((name, role) => runUsersTask({ action: "revoke", name, role }));
  addUserCommand("disable", "refuse the user's sign-ins and tokens; keep their data")
    .action((name) => runUsersTask({ action: "disable", name }));
  addUserCommand("enable", "undo disable, or let a removed single sign-on user sign in again").action((
    name,
  ) => runUsersTask({ action: "enable", name }));
  addUserCommand("remove", "delete the account with its tokens, conversations and stored data")
    .action((name) => runUsersTask({ action: "remove", name, userRoots: listUserRoots(getHostPaths()) }));
}
