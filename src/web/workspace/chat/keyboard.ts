export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** For when the focused control is removed. On a touch screen the keyboard would cover the conversation. */
export function focusComposer(): void {
  const selector = isTouchScreen() ? ".scroll[role=region]" : "#composer";
  document.querySelector<HTMLElement>(selector)?.focus();
}

/** Safari ends a composition before its Enter arrives, and marks that key only with this code. */
const IME_KEY_CODE = 229;

/** Whether the key sends the text of the composer or of an edit. An on-screen keyboard has no Shift+Enter. */
export function isSubmitKey(event: KeyboardEvent): boolean {
  if (event.key !== "Enter" || event.isComposing || event.keyCode === IME_KEY_CODE) return false;
  return isTouchScreen() ? event.ctrlKey || event.metaKey : !event.shiftKey;
}
