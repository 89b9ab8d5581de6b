/** Uploads and downloads thread files through the HTTP API. */
import { getFixturePath } from "./server.ts";

export const FILE_TOOLS = { name: "file-tools", use: getFixturePath("agent/file_tools.ts") };
export const PNG_BASE64 =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";
export const PNG = Uint8Array.fromBase64(PNG_BASE64);

export const uploadFile = (user, threadId, name, body) =>
  user.post(`/api/threads/${threadId}/files?${new URLSearchParams({ name })}`, body);

export const downloadFile = (user, threadId, path) =>
  user.fetch(`/api/threads/${threadId}/files/content?${new URLSearchParams({ path })}`);

export const listFiles = async (user, threadId) =>
  (await user.get(`/api/threads/${threadId}/files`)).body.items;
