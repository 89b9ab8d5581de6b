import { type Command, Option } from "@commander-js/extra-typings";
import { ensureHome } from "../../launcher/config/home.ts";
import { loadConnectionsConfig } from "../../launcher/config/load_config.ts";
import { ensureSecretKey } from "../../launcher/config/secret_key.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import { type ConnectionSpec, toConnectionSpec } from "../../protocol/connections.ts";
import { LOCAL_USER } from "../../protocol/http/account_rules.ts";
import { getCredentialError } from "../../protocol/http/connections.ts";
import type { GetHostPaths } from "../options.ts";
import { readSecret } from "../password_input.ts";
import type { ConnectionsRequest } from "../tasks/connections_main.ts";

const USER_OPTION = [
  "--user <name>",
  'whose credential (default: the shared one, or that of "bulkhead chat")',
] as const;

function requireConnection(connections: ConnectionSpec[], name: string): ConnectionSpec {
  const connection = connections.find((each) => each.name === name);
  if (connection) return connection;
  const names = connections.map(({ name }) => `"${name}"`).join(", ") || "none";
  throw new Error(`There is no connection ${JSON.stringify(name)}. The config has ${names}.`);
}

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  async function loadCommandConfig() {
    const config = await loadConnectionsConfig(getHostPaths());
    await ensureHome(config.hostPaths);
    const key = await ensureSecretKey(config.hostPaths);
    async function runConnectionsTask(request: ConnectionsRequest): Promise<void> {
      const task = new URL("../tasks/connections_main.ts", import.meta.url);
      Deno.exitCode = await runStorageTask(config, task, request, {
        read: key.kind === "file" ? [key.path] : [],
      });
    }
    return { connections: config.connections.map(toConnectionSpec), key, runConnectionsTask };
  }

  command.command("list").description("list the connections, and who has connected them")
    .option("--user <name>", "list only this user's and the shared ones")
    .action(async ({ user }) => {
      const { connections, key, runConnectionsTask } = await loadCommandConfig();
      await runConnectionsTask({ action: "list", connections, key, user });
    });

  command.command("set").description("save a secret, from a prompt or standard input")
    .argument("<name>", "the connection").option(...USER_OPTION)
    .action(async (name, { user }) => {
      const { connections, key, runConnectionsTask } = await loadCommandConfig();
      const { scope, origins, hasConfiguredValue } = requireConnection(connections, name);
      if (hasConfiguredValue) {
        throw new Error(`The credential of "${name}" is set in the config, as connections.${name}.value.`);
      }
      if (scope === "shared" && user !== undefined) {
        throw new Error(`"${name}" is shared by all users. Omit --user.`);
      }
      const value = (await readSecret()).trim();
      const errorMessage = getCredentialError(value);
      if (errorMessage) throw new Error(errorMessage);
      const owner = scope === "shared" ? undefined : user ?? LOCAL_USER;
      await runConnectionsTask({ action: "set", name, origins, value, key, user: owner });
    });

  command.command("remove").description("delete a saved credential")
    .argument("<name>", "the connection, which may have left the config").option(...USER_OPTION)
    .addOption(new Option("--all-users", "delete every credential of the connection").conflicts("user"))
    .action(async (name, { user, allUsers }) => {
      const { connections, runConnectionsTask } = await loadCommandConfig();
      if (allUsers) return await runConnectionsTask({ action: "purge", name });
      const isPerUser = connections.some((each) => each.name === name && each.scope === "per_user");
      await runConnectionsTask({
        action: "remove",
        name,
        user: user ?? (isPerUser ? LOCAL_USER : undefined),
      });
    });
}
