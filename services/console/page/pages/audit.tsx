import type { VNode } from "preact";
import { routes } from "@oncepost/console/api/routes";
import { api } from "../lib/api.js";
import { words } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import type { Query } from "../lib/route.js";
import { spell } from "../repairs/job-dialog.js";
import { Card, Empty, Facts, Page, Time } from "../ui/content.js";
import { Filters, Listing, tenantColumn, withTimes } from "./filters.js";

export function Audit({ query }: { query: Query }): VNode {
  const load = useLoad(async () => api().audit(routes.audit.input.parse(withTimes(query))), query);
  return (
    <Page title="Audit" lead="Every change, and every look at a payload or a message: who, when and why.">
      <Filters fields={["actor", "action", "since", "until"]} query={query} />
      <Card>
        <Listing
          load={load}
          query={query}
          empty={
            <Empty icon="audit" title="No entries">
              Nobody has changed or looked at anything that matches.
            </Empty>
          }
          id={({ id }) => id}
          columns={[
            { title: "When", cell: ({ at }) => <Time at={at} /> },
            { title: "Who", cell: ({ actor }) => actor },
            { title: "What", cell: ({ action }) => <strong>{words(action)}</strong> },
            tenantColumn(),
            { title: "Why", kind: "text", cell: ({ reason }) => reason },
            { title: "Detail", kind: "text", cell: ({ detail }) => <Facts of={spell(detail)} /> },
          ]}
        />
      </Card>
    </Page>
  );
}
