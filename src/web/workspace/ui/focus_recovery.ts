/**
 * When the focused element is removed, disabled or hidden, focuses its nearest remaining ancestor, from which Tab
 * continues. It never picks another control, which a repeated Enter would activate.
 */

const isUsable = (element: Element) => element.checkVisibility() && !element.matches(":disabled");

function focusContainer(element: HTMLElement): boolean {
  const isFocusable = element.tabIndex >= 0 || element.hasAttribute("tabindex");
  if (!isFocusable) {
    element.tabIndex = -1;
    element.toggleAttribute("data-focus-fallback", true);
  }
  element.focus({ preventScroll: true });
  return document.activeElement === element;
}

export function installFocusRecovery(root: HTMLElement): void {
  /** The last focused element, then its ancestors at that time, up to `root`. */
  let focusPath: HTMLElement[] = [];

  function recordFocus() {
    const active = document.activeElement;
    if (!(active instanceof HTMLElement) || !root.contains(active)) return;
    focusPath = [];
    for (let element = active; root.contains(element); element = element.parentElement!) {
      focusPath.push(element);
    }
  }

  function recoverFocus() {
    const [focused, ...ancestors] = focusPath;
    const active = document.activeElement;
    if (!focused || active !== document.body && active !== focused || isUsable(focused)) return;
    ancestors.some((ancestor) => isUsable(ancestor) && focusContainer(ancestor));
  }

  root.addEventListener("focusin", recordFocus);
  // An iframe that takes the focus fires only this event.
  addEventListener("blur", recordFocus);
  new MutationObserver(recoverFocus).observe(root, {
    subtree: true,
    childList: true,
    attributeFilter: ["disabled", "hidden", "open"],
  });
}
