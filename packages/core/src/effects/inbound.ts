/** A mail that someone sent to the tenant. Every field is theirs to choose, the sender included. */
export interface InboundMail {
  /** The provider's id. */
  id: string;
  from: string;
  /** Every address at which it arrived. */
  to: string[];
  subject: string;
  text: string | null;
  html: string | null;
  messageId: string | null;
  /** By name in lower case. A header that came twice has its values on separate lines. */
  headers: Record<string, string>;
  /** Their content stays with the provider, to be fetched by id. */
  attachments: { id: string; filename: string | null; contentType: string | null; size: number | null }[];
}

/** A header's value. The record may come from a loader of the user's own, so names match in any case. */
export function headerOf({ headers = {} }: InboundMail, name: string): string | undefined {
  const found = Object.entries(headers).filter(([spelled]) => spelled.toLowerCase() === name);
  return found.length > 0 ? found.flatMap(([, value]) => value).join("\n") : undefined;
}
