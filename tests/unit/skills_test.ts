import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { stringify } from "yaml";
import { parseFrontmatter } from "../../src/launcher/skills/frontmatter.ts";
import { planTestDeployment } from "../support/planning.ts";
import { assertProperty } from "../support/property.ts";
import { createHome } from "../support/server.ts";

const SKILL = "---\nname: pdf\ndescription: Fill in forms.\n---\nSteps.\n";

/** `links` maps each link's path in the home to its target. */
async function planSkills({ files = {}, links = {}, config = {} }) {
  await using home = await createHome({ files: { "skills/pdf/SKILL.md": SKILL, ...files } });
  for (const [path, target] of Object.entries(links)) await Deno.symlink(target, join(home.path, path));
  const { deployment, notices } = await planTestDeployment(home, { skills: ["./skills"], ...config });
  const paths = deployment.skills.flatMap(({ name, files }) => files.map(({ path }) => `${name}/${path}`));
  return { paths, notices: notices.join("\n"), skills: deployment.skills };
}

Deno.test("SKILL.md is read as editors save it", async () => {
  const variants = [
    `\ufeff${SKILL.replaceAll("\n", "\r\n")}`,
    SKILL.replaceAll("\n", "\r"),
    `\n${SKILL.replaceAll("\n", " \n")}`,
    "---\nname: 'pdf'\ndescription: >\n  Fill in\n  forms.\nmetadata:\n  version: 1\n---",
  ];
  for (const text of variants) {
    const { skills } = await planSkills({ files: { "skills/pdf/SKILL.md": text } });
    assert.partialDeepStrictEqual(skills, [{ name: "pdf", description: "Fill in forms." }]);
  }
});

Deno.test("any description that YAML can hold is read as one line", () =>
  assertProperty(fc.property(fc.array(fc.stringMatching(/^[!-~]+$/), { minLength: 1 }), (words) => {
    const text = `---\n${stringify({ name: "a", description: words.join("\n") })}---\n`;
    assert.equal(parseFrontmatter(text).description, words.join(" "));
  })));

Deno.test("an invalid SKILL.md is skipped with the reason", async () => {
  const cases = [
    ["# Title", /must start with YAML/],
    ["---\n---\n", /"name" in SKILL.md must be text/],
    ["---\nname: a\n---\n", /"description" in SKILL.md must be text/],
    [SKILL.replace("forms.", "x".repeat(1024)), /1 to 1024 characters/],
    [SKILL.replace("forms.", "forms: PDF"), /line 3 .*needs quotes/],
    [SKILL.replace("pdf", "*pdf*"), /starts with "\*" needs quotes/],
    [SKILL.replace("name: ", "name:\u00a0"), /line 2 .*non-breaking space/],
    ...["PDF", "-a", "a--b", "../a"].map((name) => [SKILL.replace("pdf", name), /must be lowercase/]),
    [new Uint8Array([0xff, 0xfe, 0x2d, 0]), /saved as UTF-8/],
    [SKILL + "x".repeat(2 ** 20), /at most 1 MiB/],
  ];
  for (const [content, message] of cases) {
    const { paths, notices } = await planSkills({ files: { "skills/pdf/SKILL.md": content } });
    assert.deepEqual(paths, []);
    assert.match(notices, message);
  }
});

Deno.test("an entry of skills may be one skill, and may repeat another", async () => {
  const { paths, notices } = await planSkills({ config: { skills: ["./skills/pdf", "./skills"] } });
  assert.deepEqual([paths, notices], [["pdf/SKILL.md"], ""]);
});

Deno.test("the second skill with a name is skipped", async () => {
  const { paths, notices } = await planSkills({ files: { "skills/z/SKILL.md": SKILL, "skills/z/a": "" } });
  assert.deepEqual(paths, ["pdf/SKILL.md"]);
  assert.match(notices, /skills\/z: its name "pdf" is taken/);
});

Deno.test("hidden files are omitted", async () => {
  const { paths } = await planSkills({ files: { "skills/pdf/.env": "A=1", "skills/pdf/.git/config": "" } });
  assert.deepEqual(paths, ["pdf/SKILL.md"]);
});

Deno.test("a symbolic link within a skill is followed", async () => {
  const { paths } = await planSkills({ links: { "skills/pdf/copy.md": "SKILL.md" } });
  assert.deepEqual(paths, ["pdf/SKILL.md", "pdf/copy.md"]);
});

Deno.test("a skill with a symbolic link that leads out, or loops, is skipped", async () => {
  const cases = [["../../private/a", /outside the skill/], ["../../private", /outside the skill/], [
    ".",
    /forms a loop/,
  ]];
  for (const [target, message] of cases) {
    const { paths, notices } = await planSkills({
      files: { "private/a": "" },
      links: { "skills/pdf/link": target },
    });
    assert.deepEqual(paths, []);
    assert.match(notices, message);
  }
});

Deno.test("a skill that is a symbolic link to an unlisted directory is skipped", async () => {
  const files = { "private/SKILL.md": SKILL.replace("pdf", "other") };
  const { paths, notices } = await planSkills({ files, links: { "skills/other": "../private" } });
  assert.deepEqual(paths, ["pdf/SKILL.md"]);
  assert.match(notices, /outside "skills"; add .*private/);
});

Deno.test("a skill that exceeds the total size is skipped", async () => {
  const files = Object.fromEntries([1, 2, 3, 4, 5, 6].map((n) => [`skills/pdf/${n}`, "x".repeat(2 ** 20)]));
  assert.match((await planSkills({ files })).notices, /would exceed 6 MiB/);
});

Deno.test("a skills directory that is missing or overlaps Bulkhead's secrets is refused", async () => {
  const cases = {
    ".": /covers Bulkhead's config/,
    "./plugin-data/a": /plugins' data/,
    "./none": /not a directory/,
  };
  for (const [path, message] of Object.entries(cases)) {
    await assert.rejects(planSkills({ config: { skills: [path] } }), message);
  }
});

Deno.test("a write grant that overlaps a skills directory is refused", async () => {
  const plugins = [{ use: "builtin:notes", permissions: { write: ["./skills/pdf"] } }];
  await assert.rejects(planSkills({ config: { plugins } }), /is inside the agent's skills/);
});
