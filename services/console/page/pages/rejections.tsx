import type { VNode } from "preact";
import type { Input, Output } from "@oncepost/console/api/routes";
import { api } from "../lib/api.js";
import { count, number, utc, words } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { Card, Empty, Facts, Loaded, Time } from "../ui/content.js";
import { Button, Copy } from "../ui/controls.js";
import { Dialog, openDialog } from "../ui/dialog.js";
import { Table } from "../ui/table.js";

type Rejection = Output<"rejections">["items"][number];

export function Rejections(input: Input<"rejections">): VNode {
  const load = useLoad(() => api().rejections({ tenant: input.tenant, window: input.window }), input, {
    every: 15_000,
  });
  return (
    <Card title="Rejected deliveries">
      <Loaded load={load}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="The ingress refused nothing in this period" />
          ) : (
            <Table
              rows={items}
              columns={[
                {
                  title: "Cause",
                  kind: "text",
                  cell: ({ cause, samples }) => (
                    <>
                      <strong>{words(cause)}</strong>
                      <small>{samples[0]?.detail}</small>
                    </>
                  ),
                },
                {
                  title: "Endpoint",
                  kind: "text",
                  cell: ({ tenant, source }) => [tenant, source].filter(Boolean).join(" / ") || "Unknown",
                },
                { title: "Count", kind: "end", cell: (one) => number(one.count) },
                { title: "Last", kind: "end", cell: ({ lastAt }) => <Time at={lastAt} /> },
                {
                  title: "",
                  kind: "end",
                  cell: (one) => (
                    <Button
                      whyNot={one.samples.length === 0 && "No sample was kept."}
                      onClick={() => openDialog(<Samples {...one} />)}
                    >
                      Samples
                    </Button>
                  ),
                },
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

function Samples({ cause, samples }: Rejection): VNode {
  return (
    <Dialog title={`Rejected: ${words(cause).toLowerCase()}`} wide>
      <p class="muted">
        Anybody can post to an endpoint, so trust none of this text. If the body's size and hash differ from what the
        provider sent, something on the way changed it.
      </p>
      {samples.map((sample) => (
        <div key={sample.deliveryId} class="card padded">
          <Facts
            of={{
              When: utc(sample.at),
              Why: sample.detail,
              Request: <code>{sample.request}</code>,
              Body: [count(sample.bytes, "byte"), sample.contentType, sample.contentEncoding]
                .filter(Boolean)
                .join(", "),
              "SHA-256": sample.bodySha256 && <Copy text={sample.bodySha256} />,
              "Secrets tried": sample.secretsTried.join(", "),
              Headers: sample.headerNames.join(", "),
              "User agent": sample.userAgent,
              Delivery: <Copy text={sample.deliveryId} />,
            }}
          />
        </div>
      ))}
    </Dialog>
  );
}
