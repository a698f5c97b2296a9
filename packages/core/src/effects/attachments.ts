import type { Attachment } from "./mail.js";
import { oneLine } from "./text.js";

export interface AttachmentInput {
  filename: string;
  /** Text is attached as UTF-8. */
  content: string | Uint8Array;
  /** `application/octet-stream` by default. */
  contentType?: string;
}

/** With base64's third on top, this is the 40 MB that the most generous provider takes. */
const MOST_BYTES = 30_000_000;
const CONTENT_TYPE = /^[\w.+-]+\/[\w.+-]+(?:; ?[\w-]+=[\w.+-]+)*$/;

export function toAttachments(inputs: readonly AttachmentInput[]): Attachment[] {
  const bytes = inputs.reduce((sum, { content }) => sum + Buffer.byteLength(content), 0);
  if (bytes > MOST_BYTES) throw new Error(`The attachments hold ${bytes} bytes, and the limit is ${MOST_BYTES}.`);
  return inputs.map(({ filename, content, contentType = "application/octet-stream" }) => {
    if (!CONTENT_TYPE.test(contentType))
      throw new Error('An attachment needs a contentType such as "application/pdf".');
    return {
      filename: oneLine(filename) || "attachment",
      contentType,
      base64: Buffer.from(content).toString("base64"),
    };
  });
}
