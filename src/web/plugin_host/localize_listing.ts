import type { PluginListing } from "../../protocol/http/plugin_listing.ts";
import type { Appearance } from "../plugin_api/protocol.ts";

/** The plugin's title and description in the user's language, where it has them. */
export function localizeListing(listing: PluginListing, { locale }: Appearance) {
  const isChinese = locale === "zh-CN";
  return {
    title: isChinese && listing.title_zh || listing.title,
    description: isChinese && listing.description_zh || listing.description,
  };
}
