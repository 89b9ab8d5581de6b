/** Language and theme: the browser's, until the user chooses. */
import { computed, effect, signal } from "@preact/signals";
import type { Appearance } from "../../plugin_api/protocol.ts";
import { en } from "../text/en.ts";
import { zh } from "../text/zh.ts";
import { readStorage, writeStorage } from "./web_storage.ts";

export const LANGUAGE_NAMES = { "en-US": "English", "zh-CN": "简体中文" };

/** A signal backed by localStorage. "" means the browser's default. */
function createStoredPreference<T extends string>(key: string, options: T[]) {
  const readPreference = () => options.find((option) => option === readStorage("localStorage", key)) ?? "";
  const preference = signal<T | "">(readPreference());
  effect(() => writeStorage("localStorage", key, preference.value));
  addEventListener("storage", () => preference.value = readPreference());
  return preference;
}

export function createPreferences() {
  const locale = createStoredPreference<Appearance["locale"]>("locale", ["en-US", "zh-CN"]);
  const theme = createStoredPreference<Appearance["theme"]>("theme", ["light", "dark"]);
  const darkQuery = matchMedia("(prefers-color-scheme: dark)");
  const systemIsDark = signal(darkQuery.matches);
  darkQuery.addEventListener("change", () => systemIsDark.value = darkQuery.matches);

  const appearance = computed((): Appearance => ({
    locale: locale.value || (navigator.language.startsWith("zh") ? "zh-CN" : "en-US"),
    theme: theme.value || (systemIsDark.value ? "dark" : "light"),
  }));
  effect(() => {
    document.documentElement.lang = appearance.value.locale;
    document.documentElement.dataset.theme = appearance.value.theme;
  });

  return { locale, theme, appearance, text: computed(() => appearance.value.locale === "zh-CN" ? zh : en) };
}
