import type { Route } from "./route.js";
import { routes, type Input, type Output, type RouteName } from "./routes.js";

/** A method for each route. */
export type Client = { [Name in RouteName]: (input: Input<Name>, signal?: AbortSignal) => Promise<Output<Name>> };

/** The console refused or failed. One that cannot be reached throws what `fetch` throws. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** `url` is the console's, or empty in a page that the console serves. */
export function createClient({ url, token }: { url: string; token: string }): Client {
  async function call({ method, path }: Route, input: object, signal?: AbortSignal): Promise<unknown> {
    const rest = new Map(Object.entries(input).filter(([, value]) => value !== undefined));
    const filled = path.replace(/:(\w+)/g, (_, name: string) => {
      const value = encodeURIComponent(rest.get(name));
      rest.delete(name);
      return value;
    });
    const query = method === "GET" && rest.size > 0 ? `?${new URLSearchParams([...rest])}` : "";
    const response = await fetch(`${url.replace(/\/+$/, "")}${filled}${query}`, {
      method,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: method === "POST" ? JSON.stringify(Object.fromEntries(rest)) : undefined,
      signal,
    });
    if (!response.headers.get("content-type")?.includes("json"))
      throw new ApiError(response.status, `Something other than the console answered, with status ${response.status}.`);
    const answer: unknown = await response.json();
    if (!response.ok) throw new ApiError(response.status, String(Object(answer).error));
    return answer;
  }
  const methods = Object.entries<Route>(routes).map(([name, route]) => [
    name,
    (input: object, signal?: AbortSignal) => call(route, input, signal),
  ]);
  return Object.fromEntries(methods) as Client;
}
