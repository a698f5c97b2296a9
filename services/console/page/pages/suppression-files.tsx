import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Input, Output } from "@oncepost/console/api/routes";
import { api } from "../lib/api.js";
import { capital, count, mailOf, number } from "../lib/format.js";
import { Notice } from "../ui/content.js";
import { Field } from "../ui/controls.js";
import { Confirm, Dialog, Form, openDialog, Reason, type Fields } from "../ui/dialog.js";
import { Table } from "../ui/table.js";
import { TenantField } from "./filters.js";

export async function download(field: Fields): Promise<void> {
  const input = { tenant: field("tenant") || undefined, reason: field("reason") || undefined };
  const parts: string[] = [];
  let after: string | undefined;
  do {
    const { csv, next } = await api().exportSuppressions({ ...input, after });
    parts.push(csv);
    after = next ?? undefined;
  } while (after);
  const url = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href: url, download: "suppressions.csv" }).click();
  URL.revokeObjectURL(url);
}

export function Import({ tenant }: { tenant?: string }): VNode {
  const [file, setFile] = useState<File>();
  async function preview(field: Fields): Promise<void> {
    const input = {
      csv: (await file?.text()) ?? "",
      tenant: field("tenant") || undefined,
      column: field("column") || undefined,
      category: field("category") || undefined,
    };
    openDialog(<Preview input={input} found={await api().importSuppressions({ ...input, preview: true })} />);
  }
  return (
    <Dialog title="Import suppressions">
      <Form confirm="Preview" act={preview}>
        <Field label="CSV file" hint="As a provider or a spreadsheet exports it, in UTF-8.">
          <input
            type="file"
            accept=".csv,.tsv,.txt"
            required
            onChange={(event) => setFile(event.currentTarget.files?.[0])}
          />
        </Field>
        <TenantField tenant={tenant} />
        <div class="fields">
          <Field label="Column (optional)" hint="If several hold addresses.">
            <input name="column" autocomplete="off" />
          </Field>
          <Field label="Category (optional)" hint="By default, as each row says.">
            <input name="category" autocomplete="off" />
          </Field>
        </div>
      </Form>
    </Dialog>
  );
}

function Preview({ input, found }: { input: Input<"importSuppressions">; found: Output<"importSuppressions"> }): VNode {
  const changes = found.categories.reduce((sum, { added, restored }) => sum + added + restored, 0);
  return (
    <Confirm
      title="Import suppressions: preview"
      confirm={`Import ${number(changes)}`}
      whyNot={changes === 0 && "The file has nothing new."}
      act={(field) => api().importSuppressions({ ...input, reason: field("reason") || undefined })}
    >
      <Table
        rows={found.categories}
        columns={[
          { title: "Stops", kind: "text", cell: ({ category }) => capital(mailOf(category)) },
          { title: "New", kind: "end", cell: ({ added }) => number(added) },
          { title: "Known", kind: "end", cell: ({ known }) => number(known) },
          { title: "Removed before", kind: "end", cell: ({ restored }) => number(restored) },
        ]}
      />
      {found.subscribed > 0 && <p>Left out: {count(found.subscribed, "row")} of people who are subscribed.</p>}
      {found.unreadable > 0 && (
        <Notice tone="warn">
          {count(found.unreadable, "row")} could not be read, and will be left out.
          {found.faults.map(({ row, cause }) => `\nRow ${row}: ${cause}`)}
        </Notice>
      )}
      <Reason optional />
    </Confirm>
  );
}
