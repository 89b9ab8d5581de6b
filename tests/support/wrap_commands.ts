/** Runs every later command of `home` through `wrapper`, a command line that ends by executing its arguments. */
export function wrapCommands(home, [program, ...wrapperArgs]) {
  home.spawn = (args, options = {}) =>
    new Deno.Command(program, {
      args: [...wrapperArgs, ...home.argv(args)],
      cwd: home.cwd,
      stdin: "null",
      stdout: "piped",
      stderr: "piped",
      ...options,
      env: { ...home.env, ...options.env },
    }).spawn();
}
