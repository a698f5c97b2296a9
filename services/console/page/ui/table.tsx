import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** `text` may wrap anywhere; `end` is for numbers, times and buttons. */
  kind?: "text" | "end";
}

export interface Selection {
  ids: readonly string[];
  onChange: (ids: string[]) => void;
  /** What to call the list while rows are selected. */
  title?: string;
  /** Hands the selected ids, if any, to an action, and lets the list move again. */
  take: () => string[] | undefined;
}

/** The selection is dropped when the list's `filters` change. */
export function useSelection(filters: unknown): Selection {
  const [ids, onChange] = useState<string[]>([]);
  useLayoutEffect(() => onChange([]), [JSON.stringify(filters)]);
  function take(): string[] | undefined {
    onChange([]);
    return ids.length > 0 ? ids : undefined;
  }
  return { ids, onChange, take, title: ids.length > 0 ? `${ids.length} selected, refresh paused` : undefined };
}

export interface TableProps<Row> {
  rows: readonly Row[];
  /** Falsy entries are left out, for columns that only some installations need. */
  columns: (Column<Row> | false)[];
  id?: (row: Row) => string;
  selection?: Selection;
}

/** On a narrow screen each row becomes a list of labelled values. */
export function Table<Row>({ rows, columns, id, selection }: TableProps<Row>): VNode {
  const shown = columns.filter((column) => column !== false);
  const keyed = rows.map((row, index) => ({ row, key: id?.(row) ?? String(index) }));
  return (
    <table>
      <thead>
        <tr>
          {selection && (
            <th class="pick">
              <Pick label="Select all" ids={keyed.map(({ key }) => key)} selection={selection} />
            </th>
          )}
          {shown.map(({ title, kind }) => (
            <th key={title} class={kind}>
              {title || <span class="unseen">Actions</span>}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {keyed.map(({ row, key }) => (
          <tr key={key}>
            {selection && (
              <td class="pick" data-label="Select">
                <Pick label="Select" ids={[key]} selection={selection} />
              </td>
            )}
            {shown.map(({ title, kind, cell }) => (
              <td key={title} class={kind} data-label={title}>
                <div>{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Pick({ label, ids, selection }: { label: string; ids: string[]; selection: Selection }): VNode {
  const checked = ids.every((id) => selection.ids.includes(id));
  const others = selection.ids.filter((id) => !ids.includes(id));
  return (
    <input
      type="checkbox"
      aria-label={label}
      checked={checked}
      onChange={() => selection.onChange(checked ? others : [...others, ...ids])}
    />
  );
}
