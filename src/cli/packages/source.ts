import { expandPath, resolveRealPath } from "../../lib/fs/paths.ts";

/** Where a package comes from. `text` is the `source` of its config entry; `id` is the same for all its versions. */
export type Source =
  & { text: string; id: string }
  & (
    | { kind: "directory" }
    | { kind: "git"; url: string; ref: string }
    | { kind: "npm"; name: string; range: string }
  );

/** Cannot start with `-`, like an option, and has no `:` or `*`, which would make it a refspec. */
const GIT_REF = /^\w[\w./+@-]*$/;
const NPM_SOURCE = /^npm:((?:@\w[\w.-]*\/)?\w[\w.-]*)(?:@([\w*^~<>=][\w.*^~<>=|+ -]*))?$/;

function parseGitSource(text: string): Source {
  const url = URL.parse(text.slice("git+".length));
  if (!url) {
    throw new Error(
      "The source is not a valid git URL. Write it as git+https://host/path, with #REF if needed.",
    );
  }
  if (url.username || url.password || url.search) {
    throw new Error(
      "A git URL is saved in the config, so it takes no credentials or query. Use a credential helper.",
    );
  }
  const ref = url.hash.slice(1) || "HEAD";
  if (!GIT_REF.test(ref)) throw new Error(`"${ref}" is not the name of a branch, a tag or a commit.`);
  const normalizedText = `git+${url.href}`;
  url.hash = "";
  const id = `git+${url.href.replace(/(\/?\.git)?\/*$/, "")}`;
  return { kind: "git", text: normalizedText, id, url: url.href, ref };
}

/** A relative directory path is resolved against `base`. */
export function parseSource(text: string, base: string): Source {
  if (/^git\+(https|file):/.test(text)) return parseGitSource(text);
  const [, name, range = "latest"] = NPM_SOURCE.exec(text) ?? [];
  if (name) return { kind: "npm", text, id: `npm:${name}`, name, range };
  if (text === "" || /^([a-z][\w+.-]+:|git@)/i.test(text)) {
    throw new Error(
      "A source is a directory, git+https://…[#REF], git+file://…[#REF] or npm:NAME[@VERSION].",
    );
  }
  const path = resolveRealPath(expandPath(text, base));
  return { kind: "directory", text: path, id: path };
}
