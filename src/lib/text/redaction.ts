/** Shorter values occur by chance in ordinary text. */
const MIN_SECRET_LENGTH = 4;

/**
 * Returns a function that replaces each of `secrets` (values by variable name) with `${NAME}`. It also matches the
 * JSON-escaped and percent-encoded forms, and each line of a multi-line value, because output is logged by line.
 */
export function createRedactor(secrets: Record<string, string> = {}): (text: string) => string {
  const namesByForm = new Map(
    Object.entries(secrets).flatMap(([name, value]) =>
      [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value), ...value.split("\n")]
        .map((form) => [form.trim(), name] as const)
        .filter(([form]) => form.length >= MIN_SECRET_LENGTH)
    ),
  );
  if (namesByForm.size === 0) return (text) => text;
  // Longest first, so that a secret that starts with another is replaced whole.
  const forms = [...namesByForm.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(forms.map((form) => RegExp.escape(form)).join("|"), "g");
  return (text) => text.replace(pattern, (form) => `\${${namesByForm.get(form)}}`);
}
