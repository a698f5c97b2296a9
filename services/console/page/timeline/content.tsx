import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Output } from "@oncepost/console/api/routes";
import type { Operation } from "@oncepost/console/api/search";
import { api, forbidden } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useAction } from "../lib/load.js";
import { Facts, Notice } from "../ui/content.js";
import { Button, Tabs } from "../ui/controls.js";
import { Dialog, fieldsOf, openDialog } from "../ui/dialog.js";
import { MailFrame } from "../ui/mail-frame.js";

type Mail = NonNullable<Output<"showMessage">["mail"]>;

/** One ticket often takes several looks. */
let lastReason = "";

interface LookProps<Content> {
  verb: string;
  fetch: (reason: string) => Promise<Content>;
  children: (content: Content) => VNode;
}

/** Content is shown only for a reason, which goes into the audit trail. */
function Look<Content>({ verb, fetch, children }: LookProps<Content>): VNode {
  const [content, setContent] = useState<Content>();
  const action = useAction();
  if (content) return children(content);
  return (
    <form
      class="look"
      onSubmit={(event) => {
        event.preventDefault();
        lastReason = fieldsOf(event.currentTarget)("reason");
        action.run(() => fetch(lastReason).then(setContent));
      }}
    >
      <input
        name="reason"
        aria-label="Why you need to look"
        placeholder="Why you need to look"
        required
        defaultValue={lastReason}
      />
      <Button icon="eye">{verb}</Button>
      <small>Each look goes into the audit trail with your name.</small>
      {action.error && <Notice tone="bad">{action.error}</Notice>}
    </form>
  );
}

export function PayloadButton({ id, whyNot }: { id: string; whyNot?: string | false }): VNode {
  const open = (): void =>
    openDialog(
      <Dialog title="Payload" wide>
        <Look verb="Show the payload" fetch={(reason) => api().showPayload({ id, reason })}>
          {({ text }) => <pre tabindex={0}>{text}</pre>}
        </Look>
      </Dialog>,
    );
  return (
    <Button whyNot={forbidden("showPayload") || whyNot} onClick={open}>
      Payload…
    </Button>
  );
}

export function Message({ operation: { id, kind }, whyNot }: { operation: Operation; whyNot: string | false }): VNode {
  const hindrance = whyNot || (forbidden("showMessage") && "Viewers see no content.");
  return (
    <div class="message padded">
      {hindrance ? (
        <small>{hindrance}</small>
      ) : (
        <Look
          verb={kind === "email" ? "Show the mail" : "Show the call"}
          fetch={(reason) => api().showMessage({ id, reason })}
        >
          {({ mail, call }) =>
            mail ? (
              <Letter mail={mail} />
            ) : (
              <pre tabindex={0}>{`${call?.method} ${call?.url}\n\n${call?.body ?? ""}`}</pre>
            )
          }
        </Look>
      )}
    </div>
  );
}

function Letter({ mail }: { mail: Mail }): VNode {
  const headers = Object.entries(mail.headers).map(([name, value]) => `${name}: ${value}`);
  const parts = { HTML: mail.html, Text: mail.text, Source: mail.html, Headers: headers.join("\n") };
  const present = Object.entries(parts).filter(([, text]) => text);
  const [part, setPart] = useState(present[0]?.[0]);
  const text = present.find(([name]) => name === part)?.[1] ?? "";
  const spell = (box?: Mail["from"]): string | undefined => (box?.name ? `${box.name} <${box.address}>` : box?.address);
  return (
    <div class="stack">
      <Facts
        of={{
          Subject: <strong>{mail.subject}</strong>,
          From: spell(mail.from),
          To: spell(mail.to),
          "Reply to": spell(mail.replyTo),
          Attached: mail.attachments.map(({ filename, bytes }) => `${filename} (${count(bytes, "byte")})`).join(", "),
        }}
      />
      <div class="row">
        <Tabs label="Part" options={present.map(([name]) => [name, name] as const)} value={part} onChange={setPart} />
        {part === "HTML" && <small>Loads nothing remote</small>}
      </div>
      {part === "HTML" ? <MailFrame html={text} /> : <pre tabindex={0}>{text}</pre>}
    </div>
  );
}
