import type { Rendering } from "../rules/step.js";
import { headerOf, type InboundMail } from "./inbound.js";
import { oneLine } from "./text.js";
import { unsubscribeLink } from "./unsubscribe.js";

/** Headers that name a sender or recipient, or say how to read the body. X-SMTPAPI can carry a list of recipients. */
const RESERVED =
  /^(?:to|cc|bcc|from|sender|reply-to|subject|date|return-path|mime-version|content-type|content-transfer-encoding|resent-.*|apparently-to|x-smtpapi)$/i;
const HEADER_NAME = /^[a-z\d][\w-]{0,75}$/i;
const MESSAGE_ID = /<[!-;=?-~]{1,250}>/g;
const LATEST_REFERENCES = 8;
/** SES refuses a header that is much longer, and Exchange's ids are about 100 characters each. */
const LONGEST_REFERENCES = 850;

/** Carries the operation id where a provider has no tags. */
export const OPERATION_HEADER = "X-Oncepost-Operation";

export interface HeaderSources {
  rendering: Rendering;
  /** The mail that this one answers. */
  answers: InboundMail | undefined;
  /** The rule's own headers. They replace ours of the same name. */
  own: Record<string, string> | undefined;
}

/** Every header of a mail but its addresses and subject. */
export function assembleHeaders({ rendering, answers, own }: HeaderSources): Record<string, string> {
  const headers: Record<string, string> = {
    "Auto-Submitted": answers ? "auto-replied" : "auto-generated",
    "X-Auto-Response-Suppress": "OOF, AutoReply",
  };
  if (answers) Object.assign(headers, threadHeaders(answers));
  const link = unsubscribeLink(rendering);
  // RFC 8058: the second header tells mail software that a POST to the link is all it takes.
  if (link)
    Object.assign(headers, { "List-Unsubscribe": `<${link}>`, "List-Unsubscribe-Post": "List-Unsubscribe=One-Click" });
  if (own) addOwnHeaders(headers, own);
  return headers;
}

export function checkHeaderName(name: string): void {
  if (!HEADER_NAME.test(name)) throw new Error("A header's name may hold only letters, digits and dashes.");
  if (RESERVED.test(name)) throw new Error(`The header ${name} cannot be set through \`headers\`.`);
}

function addOwnHeaders(headers: Record<string, string>, own: Record<string, string>): void {
  for (const [name, value] of Object.entries(own)) {
    checkHeaderName(name);
    const ours = Object.keys(headers).find((known) => known.toLowerCase() === name.toLowerCase());
    const line = oneLine(String(value ?? ""));
    if (line) headers[ours ?? name] = line;
  }
}

/** RFC 5322, section 3.6.4. The ids are a stranger's text, so only well-formed ones pass. */
function threadHeaders(mail: InboundMail): Record<string, string> {
  const bare = mail.messageId?.trim() ?? "";
  const [parent] = (bare.startsWith("<") ? bare : `<${bare}>`).match(MESSAGE_ID) ?? [];
  if (!parent) return {};
  const [first, ...rest] = [
    ...((headerOf(mail, "references") ?? headerOf(mail, "in-reply-to"))?.match(MESSAGE_ID) ?? []),
    parent,
  ];
  const kept = [first, ...rest.slice(-LATEST_REFERENCES)];
  while (kept.join(" ").length > LONGEST_REFERENCES) kept.splice(1, 1);
  return { "In-Reply-To": parent, References: kept.join(" ") };
}
