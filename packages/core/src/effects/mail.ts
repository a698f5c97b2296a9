export interface Address {
  address: string;
  name?: string;
}

export interface Attachment {
  filename: string;
  contentType: string;
  base64: string;
}

/** One rendered email to one recipient, in no provider's format. */
export interface Mail {
  operationId: string;
  from: Address;
  to: Address;
  replyTo?: Address;
  subject: string;
  text?: string;
  html?: string;
  headers: Record<string, string>;
  attachments: Attachment[];
}
