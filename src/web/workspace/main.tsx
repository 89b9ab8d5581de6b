import { render } from "preact";
import { App } from "./app.tsx";
import { createAppState } from "./state/app.ts";
import { installDoubleClickGuard } from "./ui/double_click_guard.ts";
import { installFocusRecovery } from "./ui/focus_recovery.ts";

const { content } = document.querySelector<HTMLMetaElement>('meta[name="bulkhead-settings"]')!;
const state = createAppState(JSON.parse(decodeURIComponent(content)));
const root = document.getElementById("app")!;
installDoubleClickGuard();
installFocusRecovery(root);
render(<App state={state} />, root);
