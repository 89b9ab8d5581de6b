/** What a model gets of the files that a user attached: the paths of all, and the bytes of the newest images. */
import { MIB } from "../../lib/units.ts";
import { IMAGE_MEDIA_TYPES } from "../../protocol/thread_files.ts";
import type { Message, ThreadFile } from "../../sdk/types/messages.ts";
import { readAllBytes, type ThreadFiles } from "../files/thread_files.ts";

/** What an image counts toward a request's size: about 1,600 tokens. */
export const IMAGE_ESTIMATE_BYTES = 5000;
const MAX_REQUEST_IMAGES = 20;
/** As base64, 20 MiB. */
const MAX_REQUEST_IMAGE_BYTES = 15 * MIB;

/** The base64 of each image to send, by its path. */
export type RequestImages = ReadonlyMap<string, string>;

export const getAttachments = (message: Message) => message.type === "human" ? message.attachments ?? [] : [];

export const isImage = ({ media_type }: ThreadFile) => IMAGE_MEDIA_TYPES.includes(media_type);

/** `images` are those that follow the text in the request, if the text is for a request. */
export function formatAttachments(message: Message, images?: RequestImages): string[] {
  return getAttachments(message).map((file) => {
    const note = images && isImage(file) && !images.has(file.path) ? " You cannot see this image." : "";
    return `[Attached file: ${file.path} (${file.media_type}, ${file.size} bytes).${note}]`;
  });
}

/** Reads the newest images of `messages`, as many as the limits and half of `capacity` allow. */
export async function loadImages(
  files: ThreadFiles,
  messages: Message[],
  capacity: number,
): Promise<RequestImages> {
  const images = new Map<string, string>();
  const maxCount = Math.min(MAX_REQUEST_IMAGES, Math.floor(capacity / 2 / IMAGE_ESTIMATE_BYTES));
  let remainingBytes = MAX_REQUEST_IMAGE_BYTES;
  for (
    const { path, media_type } of messages.toReversed().flatMap(getAttachments).filter(isImage).slice(
      0,
      maxCount,
    )
  ) {
    // The file may have been deleted or replaced since it was attached.
    const file = images.has(path) ? undefined : await files.openFile(path);
    if (file?.media_type !== media_type || file.size > remainingBytes) continue;
    remainingBytes -= file.size;
    images.set(path, (await readAllBytes(file)).toBase64());
  }
  return images;
}

/** For a request that was refused: the images of the last message that has any, or else none. */
export function reduceImages(images: RequestImages, messages: Message[]): RequestImages {
  const newest = messages.map((message) => getAttachments(message).filter(({ path }) => images.has(path)))
    .findLast((files) => files.length > 0) ?? [];
  return new Map(newest.length < images.size ? newest.map(({ path }) => [path, images.get(path)!]) : []);
}
