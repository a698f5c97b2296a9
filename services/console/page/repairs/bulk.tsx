import type { VNode } from "preact";
import type { Input } from "@oncepost/console/api/routes";
import type { Operation } from "@oncepost/console/api/search";
import { api, forbidden } from "../lib/api.js";
import { Button } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import type { Selection } from "../ui/table.js";
import { JobDialog } from "./job-dialog.js";

type Change = Input<"changeMany">["change"];

const CHANGES: { change: Change; verb: string; from: Operation["state"][] }[] = [
  { change: "retry", verb: "Retry", from: ["failed", "canceled"] },
  { change: "cancel", verb: "Cancel", from: ["pending", "retrying", "failed"] },
  { change: "settle-sent", verb: "Settle as sent", from: ["unknown"] },
  { change: "settle-not-sent", verb: "Settle as not sent", from: ["unknown"] },
];

export const allows = (state: Operation["state"], change: Change): boolean =>
  CHANGES.some((one) => one.change === change && one.from.includes(state));

export function replay(input: Input<"replay">): void {
  openDialog(<JobDialog title="Replay" start={() => api().replay(input)} />);
}

interface Props {
  filter: Omit<Input<"changeMany">, "change"> & { after?: undefined; limit?: undefined };
  selection: Selection;
  /** Those of the selected rows, where the filter names none. */
  states?: Operation["state"][];
}

/** What can be done to the selected operations, or else to all that match. Each starts with a preview. */
export function BulkChanges({ filter, selection, states = [] }: Props): VNode {
  const present = filter.state ? [filter.state] : states;
  const offered = CHANGES.filter(({ change }) => present.some((state) => allows(state, change)));
  function preview(change: Change, title: string): void {
    const ids = selection.take();
    openDialog(<JobDialog title={title} start={() => api().changeMany({ ...filter, ids, change })} />);
  }
  if (offered.length === 0)
    return <small>{present.length > 0 ? "These need no repair." : "To repair, select rows or filter by state."}</small>;
  return (
    <div class="row">
      <small>{selection.title ? "The selected:" : "All that match:"}</small>
      {offered.map(({ change, verb }) => (
        <Button key={change} whyNot={forbidden("changeMany")} onClick={() => preview(change, verb)}>
          {verb}…
        </Button>
      ))}
    </div>
  );
}
