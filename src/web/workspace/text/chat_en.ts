import type { RunEndReason } from "../../../protocol/http/threads.ts";

type TextByReason = Partial<Record<RunEndReason, string>>;

/** Files, versions, search and run outcomes in the chat, in English. */
export const chatEn = {
  model: "Model",
  copyMessage: "Copy message",
  editMessage: "Edit message",
  editedMessage: "Edited text",
  saveAndSend: "Save and send",
  retryAnswer: "Retry",
  previousVersion: "Previous version",
  nextVersion: "Next version",
  versionOf: (position: number, count: number) => `Version ${position} of ${count}`,
  loadEarlier: "Load earlier messages",
  incomplete: "Incomplete",
  runEndReasons: {
    output_limit: "Output limit reached.",
    content_filter: "Blocked by a content filter.",
    empty_answer: "No answer.",
    budget_exceeded: "Daily token budget used up.",
    size_limit: "Size limit reached.",
  } as TextByReason,
  /** The server's own `detail` is English. */
  runEndDetails: {} as TextByReason,
  modelWaits: {
    rate_limited: (time: string) => `The model's provider is limiting requests. Trying again at ${time}…`,
    unavailable: (time: string) => `The model's provider is not responding. Trying again at ${time}…`,
  },
  waiting: "Waiting",
  running: "Running",
  toolDenied: "Denied",
  toolCancelled: "Cancelled",
  toolInterrupted: "May have finished",

  attachFiles: "Attach files",
  attachments: "Attachments",
  dropFiles: "Drop files to attach them",
  uploading: (name: string) => `Uploading ${name}`,
  removeFile: (name: string) => `Remove ${name}`,
  previewFile: (name: string) => `Preview ${name}`,
  downloadFile: (name: string) => `Download ${name}`,
  deleteFile: (name: string) => `Delete ${name}`,
  deleteFileTitle: "Delete this file?",
  deleteFileText: (name: string) => `“${name}” will be deleted for good.`,
  fileTooLarge: (limit: string) => `A file may have at most ${limit}.`,
  tooManyFiles: (count: number) => `A message may have at most ${count} files.`,
  fileDeleted: "Deleted",
  files: "Files",
  noFiles: "This conversation has no files.",
  download: "Download",
  previewTruncated: "This is only the start of the file. Download it to see the rest.",
  previewFailed: "This image cannot be shown.",

  exportMarkdown: "Export as Markdown",
  exportJson: "Export as JSON",
  searchChats: "Search chats",
  searchText: "Title or text",
  searchFrom: "From",
  searchTo: "To",
  searchResults: "Results",
  resultCount: (count: number, hasMore: boolean) =>
    count === 0 ? "No conversation matches." : `${count}${hasMore ? "+" : ""} found`,
};
