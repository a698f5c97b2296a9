interface Page<Item> {
  items: Item[];
  next: string | null;
}

/** Reads pages until there are `most` items or no more. A filter for something rare gives short pages. */
export async function collect<Item>(
  most: number,
  read: (paging: { after?: string; limit: number }) => Promise<Page<Item>>,
  first?: Page<Item>,
): Promise<Page<Item>> {
  const all = first ?? (await read({ limit: Math.min(most, 1000) }));
  while (all.next !== null && all.items.length < most) {
    const page = await read({ after: all.next, limit: Math.min(most - all.items.length, 1000) });
    all.items.push(...page.items);
    all.next = page.next;
  }
  return all;
}

export function more({ next }: Page<unknown>): string {
  return next === null ? "" : "\nThere may be more: raise --limit.";
}
