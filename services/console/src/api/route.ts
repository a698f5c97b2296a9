import { z } from "zod";

export const role = z.enum(["viewer", "operator"]);
export type Role = z.infer<typeof role>;

interface RouteOptions<Shape extends z.ZodRawShape, Output extends z.ZodType> {
  /** A GET changes nothing and shows no content. Every POST leaves an audit entry. */
  method: "GET" | "POST";
  /** With `:name` for the inputs that go in the path. The others go in a GET's query or a POST's JSON body. */
  path: `/api/${string}`;
  summary: string;
  /** The least role that may call it: by default viewer for a GET, and operator for a POST. */
  role?: Role;
  /** Closed to a token that is bound to a tenant. */
  everyTenant?: true;
  input: Shape;
  output: Output;
}

export interface Route<Input extends z.ZodObject = z.ZodObject, Output extends z.ZodType = z.ZodType> extends Omit<
  RouteOptions<z.ZodRawShape, Output>,
  "input"
> {
  role: Role;
  input: Input;
}

const scope = {
  tenant: z.string().min(1).max(200).optional().describe("Only this tenant. A tenant's token implies its own."),
};

/** Declares a route. Validation, access, the OpenAPI document and the typed client all follow from it. */
export function route<Shape extends z.ZodRawShape, Output extends z.ZodType>(
  options: RouteOptions<Shape, Output>,
): Route<z.ZodObject<typeof scope & Shape, z.core.$strict>, Output> {
  const role = options.role ?? (options.method === "GET" ? "viewer" : "operator");
  return { ...options, role, input: z.strictObject({ ...scope, ...options.input }) };
}

export const id = z.guid("must be a UUID, as search and the lists show it");
export const time = z.iso.datetime({ offset: true });
export const count = z.int();
export const maybeText = z.string().nullable();
export const term = z.string().trim().min(1).max(2000);
/** A boolean that may also come in a query. */
export const flag = z.union([z.boolean(), z.stringbool()]);
export const reason = z.string().trim().min(1, "say why").max(1000).describe("Why, for the audit trail.");

export const paging = {
  after: z
    .string()
    .regex(/^\d{1,17}_[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/, "must be the `next` of an earlier page")
    .optional(),
  limit: z.coerce.number<number>().int().min(1).max(1000).default(50),
};

export function pageOf<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; next: z.ZodNullable<z.ZodString> }> {
  const next = maybeText.describe(
    "Pass as `after` for older items. A page may be short, or empty, and still have one.",
  );
  return z.object({ items: z.array(item), next });
}

export const problem = z.object({ error: z.string() });
