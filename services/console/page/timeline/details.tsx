import type { VNode } from "preact";
import { forbidden, manyTenants } from "../lib/api.js";
import { capital } from "../lib/format.js";
import { STATE_TONES } from "../lib/tones.js";
import { replay } from "../repairs/bulk.js";
import { OperationActions } from "../repairs/single.js";
import { Badge, Card, Facts, Time } from "../ui/content.js";
import { Button, Copy } from "../ui/controls.js";
import { Message, PayloadButton } from "./content.js";
import type { Story } from "./story.js";
import { Term } from "./term.js";
import type { Verdict } from "./verdicts.js";

const PURGED = "Its payload was purged or erased.";

/** The ids, the content and the repairs of one verdict, in one place. */
export function Details({ verdict: { operation, events, rule }, story }: { verdict: Verdict; story: Story }): VNode {
  const attempts = story.about(operation?.id, "attempt");
  const link = (term: string | null): VNode | null => (term ? <Term q={term} /> : null);
  return (
    <div class="stack">
      {operation && (
        <Card
          title={operation.kind === "email" ? "Email" : "HTTP call"}
          aside={<Badge tone={STATE_TONES[operation.state]}>{capital(operation.state)}</Badge>}
        >
          <div class="padded stack">
            <Facts
              of={{
                Tenant: manyTenants() && operation.tenant,
                Address: link(operation.address),
                Record: link(operation.recordId),
                Template: operation.template && `${operation.template} ${operation.templateVersion ?? ""}`,
                Mailer: operation.mailer,
                "Next try": operation.nextTryAt && !operation.paused && <Time at={operation.nextTryAt} due />,
                "Message id": operation.providerId && <Copy text={operation.providerId} />,
                Operation: <Copy text={operation.id} />,
              }}
            />
            <div class="row">
              <OperationActions operation={operation} />
            </div>
          </div>
          <Message
            operation={operation}
            whyNot={
              attempts.length === 0
                ? "Nothing was handed to a provider, so there is nothing to show."
                : !attempts.some(({ hasContent }) => hasContent) && "Its content was purged or erased."
            }
          />
        </Card>
      )}
      {events.map((event) => (
        <Card key={event.id} title={event.type} aside={<small>{event.source}</small>}>
          <div class="padded stack">
            <Facts
              of={{
                Tenant: manyTenants() && !operation && event.tenant,
                Event: <Copy text={event.providerId} />,
                Resource: link(event.resource),
              }}
            />
            <div class="row">
              <PayloadButton id={event.id} whyNot={!event.hasPayload && PURGED} />
              <Button
                icon="replay"
                look={event.trouble === "dead letter" ? "primary" : undefined}
                whyNot={
                  forbidden("replay") ||
                  (!event.hasPayload && PURGED) ||
                  (event.trouble === "parked" && "It is parked, and is tried again by itself.")
                }
                onClick={() => replay({ ids: [event.id], rule, tenant: event.tenant || undefined })}
              >
                Replay…
              </Button>
            </div>
          </div>
        </Card>
      ))}
    </div>
  );
}
