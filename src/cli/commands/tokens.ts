import type { Command } from "@commander-js/extra-typings";
import { throwIfInvalid } from "../../protocol/http/account_errors.ts";
import { getTokenRequestError } from "../../protocol/http/account_rules.ts";
import { loadTokensConfig } from "../../launcher/config/load_config.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import type { TokensRequest } from "../tasks/tokens_main.ts";
import type { GetHostPaths } from "../options.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  async function runTokensTask(request: TokensRequest): Promise<void> {
    const task = new URL("../tasks/tokens_main.ts", import.meta.url);
    const { policy, ...config } = await loadTokensConfig(getHostPaths());
    Deno.exitCode = await runStorageTask(config, task, { ...request, policy });
  }

  command.command("create").description("make an API token, and print only that")
    .argument("<user>", "whom it acts as")
    .option("--name <name>", "what the token is for", "command line")
    .option("--expires-in-days <days>", "how long it lasts (default: auth.tokens.max_days, or no limit)")
    .option("--pre-approved", "let it run tools that need a person's approval")
    .action(async (user, { name, expiresInDays: days, preApproved = false }) => {
      const token = { name, expiresInDays: days === undefined ? null : Number(days), preApproved };
      throwIfInvalid(getTokenRequestError(token));
      await runTokensTask({ action: "create", user, token });
    });
  command.command("list").description("list the tokens of one user, or of all")
    .argument("[user]", "list only theirs")
    .action((user) => runTokensTask({ action: "list", user }));
  command.command("revoke").description("end a token")
    .argument("<id>", 'its id from "tokens list", or the token itself')
    .action((idOrToken) => runTokensTask({ action: "revoke", idOrToken }));
}
