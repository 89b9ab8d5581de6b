/**
 * What plugins import as "bulkhead". It runs in the plugin's sandbox.
 * @module
 */
export type * from "./types/backend.ts";
export type * from "./types/browser_api.ts";
export type {
  AiMessage,
  HumanMessage,
  Message,
  StepUsage,
  ThreadFile,
  ToolCall,
  ToolMessage,
} from "./types/messages.ts";
export type * from "./types/files.ts";
export type * from "./types/content.ts";
export type * from "./types/middleware.ts";
export type * from "./types/plugin_api.ts";
export type * from "./types/store.ts";
export type * from "./types/triggers.ts";
export type { JsonObject } from "../lib/json/parse.ts";
export { ContentResult } from "./content_result.ts";
export { InvalidInput, PublicError } from "./errors.ts";
export { foldCase } from "../lib/text/case.ts";
export { directoryBackend } from "./backends/directory_backend.ts";
export { storeBackend } from "./backends/store_backend.ts";
