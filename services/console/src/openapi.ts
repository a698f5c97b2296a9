import { z } from "zod";
import { problem, type Route } from "./api/route.js";
import { routes } from "./api/routes.js";

/** The OpenAPI document, made from the routes' own schemas. */
export function openApi(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [name, route] of Object.entries<Route>(routes)) {
    (paths[route.path.replace(/:(\w+)/g, "{$1}")] ??= {})[route.method.toLowerCase()] = describe(name, route);
  }
  return {
    openapi: "3.1.0",
    info: { title: "Oncepost operator API", version: "1" },
    security: [{ token: [] }],
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
    paths,
  };
}

function describe(name: string, { method, path, summary, role, everyTenant, input, output }: Route): object {
  const { properties = {}, required = [] } = schemaOf(input, "input");
  const inPath = (field: string): boolean => path.split("/").includes(`:${field}`);
  const fields = Object.entries(properties);
  const body = {
    type: "object",
    properties: Object.fromEntries(fields.filter(([field]) => !inPath(field))),
    required: required.filter((field) => !inPath(field)),
    additionalProperties: false,
  };
  return {
    operationId: name,
    summary,
    description: `Needs the role ${role}${everyTenant ? ", and a token for every tenant" : ""}.`,
    parameters: fields
      .filter(([field]) => method === "GET" || inPath(field))
      .map(([name, schema]) => ({
        name,
        in: inPath(name) ? "path" : "query",
        required: required.includes(name),
        schema,
      })),
    ...(method === "POST" && { requestBody: { required: true, content: json(body) } }),
    responses: {
      200: { description: "Done.", content: json(schemaOf(output, "output")) },
      default: { description: "Refused or failed, with the cause.", content: json(schemaOf(problem, "output")) },
    },
  };
}

function schemaOf(schema: z.ZodType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  return { ...z.toJSONSchema(schema, { io }), $schema: undefined };
}

function json(schema: object): object {
  return { "application/json": { schema } };
}
