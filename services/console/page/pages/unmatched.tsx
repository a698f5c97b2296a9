import type { VNode } from "preact";
import { api } from "../lib/api.js";
import { capital } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { timelineOf, type Query } from "../lib/route.js";
import { feedbackTone } from "../lib/tones.js";
import { Badge, Card, Empty, Page, Time } from "../ui/content.js";
import { Copy } from "../ui/controls.js";
import { Listing, tenantColumn } from "./filters.js";

export function Unmatched({ query }: { query: Query }): VNode {
  const { tenant, after } = query;
  const load = useLoad(() => api().unmatchedFeedback({ tenant, after }), query);
  return (
    <Page
      title="Unmatched feedback"
      lead="Reports about mail that Oncepost did not send, as when another system shares the provider's account."
    >
      <Card>
        <Listing
          load={load}
          query={query}
          empty={<Empty title="All feedback belongs to a known email" />}
          columns={[
            { title: "Event", kind: "text", cell: ({ eventId, type }) => <a href={timelineOf(eventId)}>{type}</a> },
            tenantColumn("None"),
            { title: "Source", cell: ({ source }) => source },
            {
              title: "Says",
              cell: ({ kind, bounce }) => (
                <Badge tone={feedbackTone(kind)}>{capital([kind, bounce].filter(Boolean).join(": "))}</Badge>
              ),
            },
            { title: "Message id", kind: "text", cell: ({ messageId }) => messageId && <Copy text={messageId} /> },
            { title: "Received", kind: "end", cell: ({ receivedAt }) => <Time at={receivedAt} /> },
          ]}
        />
      </Card>
    </Page>
  );
}
