/** Passes clicks on links to `openLink`, because the iframe may not navigate. */
export function interceptLinks(openLink: (url: string) => void) {
  function onClick(event: MouseEvent) {
    const path = event.composedPath();
    const link = path.find((node): node is HTMLAnchorElement =>
      node instanceof HTMLAnchorElement && !!node.href
    );
    if (!link || event.button > 1 || link.getAttribute("href")!.startsWith("#")) return;
    if (link.hasAttribute("download") && /^(blob|data):/.test(link.href)) return;

    // The module's own handlers run first, so this acts at the last node that the event reaches.
    const dispatch = new AbortController();
    setTimeout(() => dispatch.abort());
    for (const node of path) {
      node.addEventListener(event.type, () => {
        if (event.defaultPrevented || !(event.cancelBubble || node === path.at(-1))) return;
        event.preventDefault();
        openLink(link.href);
      }, { signal: dispatch.signal });
    }
  }
  addEventListener("click", onClick, true);
  addEventListener("auxclick", onClick, true);
}
