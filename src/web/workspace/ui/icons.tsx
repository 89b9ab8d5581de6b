import { Bell, Bookmark, Download, FileBraces, FileText, type LucideIcon, Puzzle } from "lucide-preact";

const PLUGIN_ICONS = new Map<string | undefined, LucideIcon>([
  ["bell", Bell],
  ["bookmark", Bookmark],
  ["download", Download],
  ["file-json", FileBraces],
  ["file-text", FileText],
]);

/** The icon that a plugin names, or a puzzle piece. */
export function getPluginIcon(name: string | undefined): LucideIcon {
  return PLUGIN_ICONS.get(name) ?? Puzzle;
}

/** A B in three sealed compartments. The page's icon is the one copy of it. */
export function Logo({ size }: { size: number }) {
  const { href } = document.querySelector<HTMLLinkElement>("link[rel=icon]")!;
  return <img src={href} alt="" width={size} height={size} />;
}
