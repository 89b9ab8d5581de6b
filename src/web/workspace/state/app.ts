/** State that lasts as long as the page. */
import { effect, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { PageSettings } from "../../../protocol/http/page_settings.ts";
import { createPreferences } from "./preferences.ts";
import { createRouter } from "./router.ts";
import { createSession } from "./session.ts";

export function createAppState(settings: PageSettings) {
  const { prefix, gatewayOrigin, corsOrigins, signInFailure, connectionFailure } = settings;
  const origin = gatewayOrigin && corsOrigins.includes(location.origin) ? gatewayOrigin : location.origin;
  const session = createSession(origin + prefix);
  const failure = signal(signInFailure);
  effect(() => {
    if (session.state.value.kind === "signed_in") failure.value = undefined;
  });
  if (signInFailure) {
    // The address is that of the provider's callback, which works once.
    const { next } = signInFailure;
    history.replaceState(null, "", new URL(next).origin === location.origin ? next : `${prefix}/login`);
  }
  return {
    signInFailure: failure,
    connectionFailure,
    session,
    gateway: session.gateway,
    router: createRouter(prefix),
    preferences: createPreferences(),
  };
}

export type AppState = ReturnType<typeof createAppState>;

export const AppContext = createContext<AppState | null>(null);

export function useApp(): AppState {
  return useContext(AppContext)!;
}

/** The UI strings of the selected locale. */
export function useText() {
  return useApp().preferences.text.value;
}

export function useIsChinese(): boolean {
  return useApp().preferences.appearance.value.locale === "zh-CN";
}
