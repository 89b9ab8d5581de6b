/** A menu button. The popover API gives it the top layer, Escape and dismissal by a click outside. */
import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, type ButtonProps } from "./button.tsx";

const GAP_PX = 6;

/** `children` are rendered only while the menu is open. */
export function Menu({ button, children }: { button: ButtonProps; children: ComponentChildren }) {
  const id = useId();
  const ref = useRef<HTMLDivElement>(null);
  const [isOpen, setOpen] = useState(false);
  const getTrigger = () => document.getElementById(id)!;
  const getItems = () => [...ref.current!.querySelectorAll<HTMLElement>("[role=menuitem]")];
  const hideMenu = () => ref.current!.hidePopover();

  function closeMenu() {
    hideMenu();
    getTrigger().focus();
  }

  useLayoutEffect(() => {
    if (!isOpen) return;
    positionMenu(ref.current!, getTrigger().getBoundingClientRect());
    getItems()[0]?.focus();
    // A click in a plugin's iframe reaches this page only as a blur.
    const listeners = new AbortController();
    for (const type of ["blur", "resize"]) addEventListener(type, hideMenu, { signal: listeners.signal });
    return () => listeners.abort();
  }, [isOpen]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Tab") return closeMenu();
    const items = getItems();
    const index = items.indexOf(document.activeElement as HTMLElement);
    const target = { ArrowDown: (index + 1) % items.length, ArrowUp: index - 1, Home: 0, End: -1 }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    items.at(target)?.focus();
  }

  return (
    <>
      <Button
        kind="quiet"
        id={id}
        popoverTarget={`${id}-menu`}
        aria-haspopup="menu"
        aria-expanded={isOpen}
        {...button}
      />
      <div
        ref={ref}
        id={`${id}-menu`}
        class="menu"
        popover="auto"
        role="menu"
        aria-labelledby={id}
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={onKeyDown}
        onClickCapture={(event) => (event.target as Element).closest("[role=menuitem]") && closeMenu()}
      >
        {isOpen && children}
      </div>
    </>
  );
}

/** Puts the menu under its button, or as near to that as the window allows. */
function positionMenu(menu: HTMLElement, button: DOMRect) {
  const clampOffset = (preferred: number, maximum: number) =>
    `${Math.max(GAP_PX, Math.min(preferred, maximum - GAP_PX))}px`;
  menu.style.left = clampOffset(button.left, innerWidth - menu.offsetWidth);
  menu.style.top = clampOffset(button.bottom + GAP_PX, innerHeight - menu.offsetHeight);
}

export function MenuItem(
  { icon: Icon, label, onSelect }: { icon: LucideIcon; label: string; onSelect(): void },
) {
  return (
    <button type="button" role="menuitem" tabIndex={-1} onClick={onSelect}>
      <Icon />
      <span class="clip">{label}</span>
    </button>
  );
}
