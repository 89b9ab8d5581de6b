/** The special file names in a plugin's directory. */
export const MANIFEST_FILES = ["plugin.json", ".claude-plugin/plugin.json"];

export function isModuleName(name: string): boolean {
  return /\.(ts|js|mjs)$/.test(name);
}

/** Git metadata and locally installed dependencies, at any depth. */
export const NON_SOURCE_PATH = /(^|\/)(\.git|node_modules)(\/|$)/;
