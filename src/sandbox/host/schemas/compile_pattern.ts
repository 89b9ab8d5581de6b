/** Compiles the `pattern` of a JSON Schema, which a generator may have copied from Python, Rust or a flagless RegExp. */

const TOKEN = /\\.|\(\?P<|\(\?P=(\w+)\)/gsu;
const TRANSLATIONS: Record<string, string> = {
  "(?P<": "(?<",
  "\\A": "(?<![^])",
  "\\Z": "(?![^])",
  "\\z": "(?![^])",
};
/** The escapes of letters that mean the same with and without the `u` flag. */
const PORTABLE_ESCAPE = /^\\([bBcdDfknrsStvwW]|[ux](?!\{))/;

function translateToken(token: string, groupName: string | undefined): string {
  if (groupName) return `\\k<${groupName}>`;
  // The `u` flag refuses a needless escape such as `\-` or `\_`.
  if (/^\\[ -/:-@[-`{-~]$/.test(token)) return `\\x${token.charCodeAt(1).toString(16)}`;
  return TRANSLATIONS[token] ?? token;
}

/** Uses the `u` flag, as JSON Schema specifies, unless `pattern` is valid only without it, as `[\w-.]` is. */
export function compilePattern(pattern: string): RegExp {
  const [prefix = "", flags = ""] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const source = pattern.slice(prefix.length).replace(TOKEN, translateToken);
  try {
    return new RegExp(source, `${flags}u`);
  } catch (error) {
    // Without the flag, `\p{L}` or an unknown escape would silently match literal text.
    const escapes = source.match(/\\[a-z]\{?/gi) ?? [];
    if (!escapes.every((escape) => PORTABLE_ESCAPE.test(escape))) throw error;
    return new RegExp(source, flags);
  }
}
