import type { VNode } from "preact";
import type { Suppression } from "@oncepost/console/api/feedback";
import { api, forbidden, manyTenants } from "../lib/api.js";
import { capital, mailOf } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import type { Query } from "../lib/route.js";
import { Ask } from "../repairs/single.js";
import { Term } from "../timeline/term.js";
import { Badge, Card, Empty, Page, Time } from "../ui/content.js";
import { Button, Field } from "../ui/controls.js";
import { openDialog, Reason } from "../ui/dialog.js";
import { Filters, Listing, tenantColumn, TenantField } from "./filters.js";
import { download, Import } from "./suppression-files.js";

export function Suppressions({ query }: { query: Query }): VNode {
  const { tenant, address, after } = query;
  const load = useLoad(() => api().suppressions({ tenant, address, after }), query);
  const actions = (
    <>
      <Button icon="up" whyNot={forbidden("importSuppressions")} onClick={() => openDialog(<Import tenant={tenant} />)}>
        Import…
      </Button>
      <Ask route="exportSuppressions" icon="down" verb="Export" title="Export suppressions" act={download}>
        <p>A CSV file of every suppression that holds.</p>
        <TenantField tenant={tenant} />
        <Reason optional />
      </Ask>
      <Add tenant={tenant} />
    </>
  );
  return (
    <Page title="Suppressions" lead="Addresses that get no mail, or no mail of a category." actions={actions}>
      <Filters fields={["address"]} query={query} />
      <Card>
        <Listing
          load={load}
          query={query}
          empty={
            <Empty title={address ? "This address is not suppressed" : "No address is suppressed"}>
              Hard bounces, complaints and unsubscribes are added by themselves.
            </Empty>
          }
          columns={[
            {
              title: "Address",
              kind: "text",
              cell: ({ address }) => (address ? <Term q={address} /> : <span class="muted">Erased</span>),
            },
            tenantColumn(),
            { title: "Stops", kind: "text", cell: ({ category }) => capital(mailOf(category)) },
            {
              title: "Cause",
              cell: ({ cause }) => (
                <Badge tone={["bounced", "complained"].includes(cause) ? "bad" : "quiet"}>{capital(cause)}</Badge>
              ),
            },
            { title: "Since", kind: "end", cell: ({ since }) => <Time at={since} /> },
            { title: "", kind: "end", cell: (one) => <Remove {...one} /> },
          ]}
        />
      </Card>
    </Page>
  );
}

function Add({ tenant }: { tenant?: string }): VNode {
  return (
    <Ask
      route="addSuppression"
      icon="plus"
      look="primary"
      verb="Add"
      confirm="Suppress"
      title="Suppress an address"
      act={(field) =>
        api().addSuppression({
          tenant: field("tenant") || undefined,
          address: field("address"),
          category: field("category"),
          reason: field("reason") || undefined,
        })
      }
    >
      <Field label="Address">
        <input name="address" inputMode="email" required autocomplete="off" />
      </Field>
      <TenantField tenant={tenant} />
      <Field label="Category (optional)" hint="Leave it empty for all mail. * stops every optional category.">
        <input name="category" autocomplete="off" />
      </Field>
      <Reason optional />
    </Ask>
  );
}

function Remove({ tenant, address, category, cause }: Suppression): VNode {
  return (
    <Ask
      route="removeSuppression"
      verb="Remove"
      title="Remove this suppression"
      whyNot={address === null && "The person was erased, so their address is not known."}
      act={(field) =>
        api().removeSuppression({ tenant, address: address ?? "", category, reason: field("reason") || undefined })
      }
    >
      <p>
        <strong>{address}</strong> ({cause}) can get {mailOf(category)}
        {manyTenants() && ` from ${tenant}`} again. What was withheld is not sent unless you replay it.
      </p>
      <Reason optional />
    </Ask>
  );
}
