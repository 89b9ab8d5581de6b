export type Replacement = [secret: string, substitute: string];

/** A shorter piece of base64 occurs by chance. */
const MIN_BASE64_LENGTH = 8;

/** The characters that encode only `credential`, for each of its three alignments inside longer base64 text. */
function listBase64Forms(credential: string): string[] {
  return [0, 1, 2]
    .map((offset) =>
      btoa("\0".repeat(offset) + credential)
        .slice(Math.ceil(offset * 4 / 3), Math.floor((offset + credential.length) * 4 / 3))
    )
    .filter((form) => form.length >= MIN_BASE64_LENGTH)
    .flatMap((form) => [form, form.replaceAll("+", "-").replaceAll("/", "_")]);
}

/** The characters that the default JSON encoders of Go, Gson and .NET write as `\uXXXX`, the last in upper case. */
function listUnicodeEscapedForms(json: string): string[] {
  const escapeMatches = (pattern: RegExp, convertCase: "toLowerCase" | "toUpperCase") =>
    json.replace(/\\.|./g, (token) => {
      const character = token.at(-1)!;
      return pattern.test(character) ? `\\u00${character.charCodeAt(0).toString(16)[convertCase]()}` : token;
    });
  return [
    escapeMatches(/[<>&]/, "toLowerCase"),
    escapeMatches(/[<>&=']/, "toLowerCase"),
    escapeMatches(/[<>&+'"`]/, "toUpperCase"),
  ];
}

/** As text and as an attribute's value, with each common entity for a quotation mark and an apostrophe. */
function listHtmlForms(credential: string): string[] {
  const text = credential.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return ['"', "&quot;", "&#34;"].flatMap((quote) =>
    ["'", "&#39;", "&#039;", "&#x27;", "&apos;"].map((apostrophe) =>
      text.replaceAll('"', quote).replaceAll("'", apostrophe)
    )
  );
}

/** The forms in which a server commonly repeats `credential`, which is printable ASCII. */
export function listEchoForms(credential: string, placeholder: string): Replacement[] {
  const json = JSON.stringify(credential).slice(1, -1);
  const percentEncoded = encodeURIComponent(credential);
  const forms = new Set([
    credential,
    json,
    json.replaceAll("/", "\\/"),
    JSON.stringify(json).slice(1, -1),
    ...listUnicodeEscapedForms(json),
    ...listHtmlForms(credential),
    percentEncoded,
    encodeURIComponent(percentEncoded),
    percentEncoded.replaceAll("%2F", "/"),
    percentEncoded.replace(/%../g, (escape) => escape.toLowerCase()),
    new URLSearchParams({ "": credential }).toString().slice(1),
    ...listBase64Forms(credential),
    new TextEncoder().encode(credential).toHex(),
  ]);
  return [...forms].map((form) => [form, placeholder]);
}
