/** Environment variables in config values, in Docker Compose's syntax. */

export interface Interpolation {
  value: string;
  /** The variables whose values `value` contains, by name. */
  variables: Record<string, string>;
  /** Whether an expression such as `${NAME:-}` evaluated to blank text. */
  hasEmptyExpression: boolean;
}

/** The message is a predicate for the key's path. It names variables, and never quotes their values. */
export class InterpolationError extends Error {}

const SECRET_NAME = /(secret|token|passw(or)?d|credentials?|apikey|(^|_)(key|pass))(_?\d+)?$/i;

/** Whether a variable's name, such as `API_TOKEN`, marks its value as a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/**
 * Expands a template that contains `${` or is exactly `$NAME`. Any other value, such as the password `pa$$word`, is
 * literal except for a leading `$$`. Unlike in Compose, a variable with no operator must be set and not empty.
 */
export function interpolateVariables(
  template: string,
  getVariable: (name: string) => string | undefined = Deno.env.get,
): Interpolation {
  const variables = new Map<string, string>();
  let hasEmptyExpression = false;
  let offset = 0;

  function consumePattern(pattern: RegExp): string | undefined {
    const match = pattern.exec(template.slice(offset))?.[0];
    offset += match?.length ?? 0;
    return match;
  }

  /** Reads up to the end, or up to an operand's closing brace. An unused operand is checked but not evaluated. */
  function readText(isOperand: boolean, isUsed: boolean): string {
    let text = "";
    for (let depth = 0; offset < template.length;) {
      if (isOperand && depth === 0 && template[offset] === "}") break;
      const token = consumePattern(/^(\$\$|[^${}]+|.)/s)!;
      if (token === "$" && /[{A-Za-z_]/.test(template[offset] ?? "")) text += readExpression(isUsed);
      else text += token === "$$" ? "$" : token;
      depth += Number(token === "{") - Number(token === "}");
    }
    return text;
  }

  /** Reads what follows a `$`. */
  function readExpression(isUsed: boolean): string {
    const position = offset;
    const isBraced = consumePattern(/^\{/);
    const name = consumePattern(/^[A-Za-z_]\w*/) ?? "";
    const operator = isBraced && consumePattern(/^:?[-?+]/);
    const value = name && getVariable(name);
    const isSet = operator?.startsWith(":") ? Boolean(value) : value !== undefined;
    const kind = operator?.at(-1);
    const usesOperand = kind === (isSet ? "+" : "-");
    const operandStart = offset;
    const operand = operator ? readText(true, isUsed && usesOperand) : "";
    if (!name || isBraced && !consumePattern(/^\}/)) {
      throw new InterpolationError(
        `has a malformed variable at character ${position}; ` +
          'write ${NAME} or ${NAME:-default}, or "$${" for a literal "${"',
      );
    }
    if (!isUsed) return "";
    if (kind === "?" && !isSet || !kind && !value) {
      // The operand of "?" is shown as written, so that it cannot reveal another variable.
      const hint = kind && template.slice(operandStart, offset - 1) || "set it, or write the value here";
      throw new InterpolationError(
        value === undefined
          ? `needs the environment variable ${name}, which is not set; ${hint}`
          : `comes from $${name}, which is empty; ${hint}`,
      );
    }
    const usesValue = isSet && kind !== "+";
    if (usesValue) variables.set(name, value!);
    const result = usesValue ? value! : usesOperand ? operand : "";
    hasEmptyExpression ||= result.trim() === "";
    return result;
  }

  const isTemplate = /\$\{|^\$[A-Za-z_]\w*$/.test(template);
  const value = isTemplate ? readText(false, true) : template.replace(/^\$\$/, "$$");
  return { value, variables: Object.fromEntries(variables), hasEmptyExpression };
}
