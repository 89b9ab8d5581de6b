/**
 * Makes a double click or a double tap activate one control, once. The first click often changes what is under the
 * pointer: Stop replaces Send, a dialog opens, or the next row moves up.
 */

const CONTROL_SELECTOR = "button, a[href], summary, label, [type=checkbox], [type=radio], .scrim";
const DOUBLE_TAP_INTERVAL_MS = 500;
const DOUBLE_TAP_DISTANCE_PX = 24;

const findControl = ({ target }: Event) =>
  target instanceof Element ? target.closest(CONTROL_SELECTOR) : null;

/** A control with the attribute `data-repeatable` accepts a series of clicks that started on it. */
export function installDoubleClickGuard(): void {
  let pointerType = "";
  let previous: { event: MouseEvent; control: Element | null } | undefined;
  let isSuppressed = false;

  /** `detail` follows the system's double-click settings for a mouse, but not every browser counts taps in it. */
  function isRepetition(event: MouseEvent, first: MouseEvent): boolean {
    if (event.detail > 1) return true;
    return pointerType !== "mouse" && event.timeStamp - first.timeStamp < DOUBLE_TAP_INTERVAL_MS &&
      Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) < DOUBLE_TAP_DISTANCE_PX;
  }

  function suppressEvent(event: MouseEvent) {
    // A click from the keyboard or a script has a `detail` of 0.
    if (!isSuppressed || event.detail === 0) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  // A tap also fires `mousedown`, and a scroll gesture does not.
  function onMouseDown(event: MouseEvent) {
    const control = findControl(event);
    const first = previous && isRepetition(event, previous.event) ? previous : undefined;
    const isAllowed = control === first?.control && (!control || control.hasAttribute("data-repeatable"));
    isSuppressed = first !== undefined && !isAllowed;
    previous = { event, control: first ? first.control : control };
    // This also keeps the focus where the first click put it.
    suppressEvent(event);
  }

  addEventListener("pointerdown", (event) => pointerType = event.pointerType, { capture: true });
  addEventListener("mousedown", onMouseDown, { capture: true });
  addEventListener("click", suppressEvent, { capture: true });
}
