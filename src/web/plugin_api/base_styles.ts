/** Makes plain HTML look like the workspace. A cascade layer, so the module's own rules override it. */
export const BASE_STYLES = `@layer base {
  :host {
    display: block; box-sizing: border-box; height: 100%; overflow: auto;
    padding: 24px max(16px, (100% - 800px) / 2);
    background: var(--bg); color: var(--text); accent-color: var(--accent);
    font: 15px/1.55 var(--font); overflow-wrap: anywhere;
  }
  *, ::before, ::after { box-sizing: border-box; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
  ::placeholder { color: var(--muted); opacity: 1; }
  h1, h2, h3 { margin: 0 0 8px; font-weight: 620; line-height: 1.3; }
  h1 { font-size: 22px; }
  h2 { font-size: 18px; }
  h3 { font-size: 15px; }
  p { margin: 0 0 12px; }
  a { color: var(--accent); }
  small { color: var(--muted); font-size: 13px; }
  img, video { max-width: 100%; }
  hr { border: 0; border-top: 1px solid var(--border); }
  code, pre { font: 13px/1.5 var(--mono); }
  pre { padding: 12px; border-radius: var(--radius); background: var(--sunken); white-space: pre-wrap; }
  table { border-collapse: collapse; }
  th, td { padding: 8px 12px; border-bottom: 1px solid var(--border); text-align: start; }
  button, select, textarea, input:where(:not([type=checkbox], [type=radio], [type=range])) {
    max-width: 100%; min-height: 36px; padding: 6px 12px; border: 1px solid var(--border-strong);
    border-radius: var(--radius); background: var(--surface); color: inherit; font: inherit;
  }
  :host > div > :is(input, select, button) + button { margin-inline-start: 8px; }
  textarea { resize: vertical; }
  button { border-color: var(--border); font-size: 14px; font-weight: 550; cursor: pointer; }
  button:hover { background: var(--hover); }
  button:disabled, button[aria-disabled=true] { opacity: .55; cursor: default; }
  button.quiet { border-color: transparent; color: var(--muted); }
  button.quiet:not(:hover) { background: none; }
  button.primary { border-color: transparent; background: var(--accent); color: var(--on-accent); }
  button.danger { border-color: transparent; background: var(--danger-soft); color: var(--danger); }
  button:is(.primary, .danger):hover { filter: brightness(.94); }
  .markdown :is(h2, h3, h4, h5, h6) { margin-top: 12px; font-size: inherit; }
  .markdown :is(ul, ol, blockquote, .table-scroll) { margin: 0 0 12px; }
  .markdown blockquote { padding-inline-start: 16px; border-inline-start: 3px solid var(--border); }
  .markdown svg { width: 1em; height: 1em; margin-inline-end: 6px; }
  .markdown :is(.table-scroll, .formula.display) { display: block; overflow-x: auto; }
  .markdown .formula { display: inline-block; contain: paint; }
  .markdown .plain-text { white-space: pre-wrap; }
  .hljs-comment { color: var(--muted); }
  .hljs-keyword { color: var(--danger); }
  .hljs-string { color: var(--accent); }
  @media (pointer: coarse) { button, select, input:where(:not([type=checkbox], [type=radio])) { min-height: 44px; } }
  .card { padding: 16px; border: 1px solid var(--border); border-radius: var(--radius-lg); background: var(--surface); }
  .empty { padding: 48px 16px; color: var(--muted); text-align: center; }
  .error { color: var(--danger); }
  .error:empty { margin: 0; }
}`;
