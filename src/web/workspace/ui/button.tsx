import { Check, Copy, type LucideIcon } from "lucide-preact";
import type { ComponentProps } from "preact";
import { useEffect, useState } from "preact/hooks";
import { useApp, useText } from "../state/app.ts";

export type ButtonProps = ComponentProps<"button"> & {
  kind?: "primary" | "plain" | "quiet" | "danger";
  icon?: LucideIcon;
  /** Names a button that shows only its icon. */
  label?: string;
};

export function Button({ kind = "plain", icon: Icon, label, children, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      aria-label={label}
      title={label}
      {...rest}
      class={`button ${kind} ${children ? "" : "icon-only"} ${rest.class ?? ""}`}
    >
      {Icon && <Icon />}
      {children && <span class="clip">{children}</span>}
    </button>
  );
}

/** The browser handles such a click on a link itself, as by opening a tab. */
export const hasModifierKey = (event: MouseEvent) =>
  event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;

/** A link to a path of the workspace. */
export function Link({ to, ...rest }: Omit<ComponentProps<"a">, "role"> & { to: string }) {
  const { router } = useApp();
  function onClick(event: MouseEvent) {
    if (hasModifierKey(event)) return;
    event.preventDefault();
    router.navigate(to);
  }
  const current = router.path.value === to ? "page" : undefined;
  return <a href={router.getHref(to)} aria-current={current} onClick={onClick} {...rest} />;
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const t = useText();
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    if (!copied) return;
    const timer = setTimeout(() => setCopied(false), 2000);
    return () => clearTimeout(timer);
  }, [copied]);

  // `navigator.clipboard` is undefined outside a secure context.
  if (!navigator.clipboard) return null;
  return (
    <Button
      kind="quiet"
      class="small"
      icon={copied ? Check : Copy}
      label={copied ? t.copied : label}
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}
    />
  );
}
