import { Signal, useSignal } from "./signal.js";

export type Query = Record<string, string | undefined>;

/** Where the page is. It lives in the fragment, so any view can be shared, and works under any path prefix. */
export interface Route {
  path: string;
  query: Query;
}

function current(): Route {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

const route = new Signal(current());
addEventListener("hashchange", () => route.set(current()));

export const useRoute = (): Route => useSignal(route);

/** A link to a view, within the tenant that is being looked at unless `query` says otherwise. */
export function href(path: string, query: Query = {}): string {
  const filled = Object.entries({ tenant: route.value.query.tenant, ...query }).flatMap(([name, value]) =>
    value ? [[name, value]] : [],
  );
  return filled.length > 0 ? `#${path}?${new URLSearchParams(filled)}` : `#${path}`;
}

export function go(path: string, query?: Query): void {
  location.hash = href(path, query);
}

/** Changes some of the view's filters, and goes back to its first page unless told which. */
export function refine(changes: Query): void {
  const { path, query } = current();
  go(path, { ...query, after: undefined, ...changes });
}

export const timelineOf = (q: string): string => href("/timeline", { q });
