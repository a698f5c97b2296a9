import { describeError } from "@oncepost/core/config/error";
import type { Service } from "@oncepost/runtime/service/service";
import { insertAudit, type AuditNote } from "@oncepost/runtime/store/audit";
import type { Store } from "@oncepost/runtime/store/open";
import express, { Router, type ErrorRequestHandler, type Request, type Response } from "express";
import type { Caller } from "./api/access.js";
import type { Route } from "./api/route.js";
import { routes, type Routes } from "./api/routes.js";
import { Refusal, type Call, type Handlers } from "./handler.js";
import { maskAddresses } from "./mask.js";
import { openApi } from "./openapi.js";
import { authenticator } from "./tokens.js";

const BODY_MIB = 16;
const readJson = express.json({ limit: BODY_MIB * 1024 * 1024, type: () => true });

type Handler = (input: never, call: Call) => Promise<unknown>;

/** Serves every declared route: token, role, input, tenant, then the handler and its audit entry in one transaction. */
export function apiRouter(service: Service, { db, installation }: Store, handlers: Handlers<Routes>): Router {
  const authenticate = authenticator(db);
  const router = Router();
  let document: object | undefined;
  router.get("/openapi.json", (_request, response) => void response.json((document ??= openApi())));

  for (const [name, route] of Object.entries<Route>(routes)) {
    const handler: Handler = handlers[name as keyof Routes];
    router[route.method === "GET" ? "get" : "post"](route.path, async (request, response) => {
      response.set({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
      const caller = await authenticate(request.headers.authorization);
      authorize(caller, route);
      const input = await readInput(route, request, response);
      const tenant = scopeOf(caller, input.tenant);

      const answer = await db.transaction(async (tx) => {
        const noted: AuditNote = {};
        const note = (more: AuditNote): void => void Object.assign(noted, more);
        const answer = await handler(input as never, { service, installation, db: tx, caller, tenant, note });
        if (route.method === "POST")
          await insertAudit(tx, { actor: caller.name, action: name, reason: input.reason, tenant, ...noted });
        return answer;
      });
      response.type("json").send(JSON.stringify(answer, caller.role === "viewer" ? maskAddresses : undefined));
    });
  }
  router.use("/api", async (request) => {
    await authenticate(request.headers.authorization);
    throw new Refusal(404, "There is no such route. /openapi.json lists them.");
  });
  return router.use(answerError(service));
}

function authorize(caller: Caller, route: Route): void {
  if (route.role === "operator" && caller.role !== "operator")
    throw new Refusal(403, "This needs an operator's token, and yours is a viewer's.");
  if (route.everyTenant && caller.tenant !== null) throw new Refusal(403, "This needs a token for every tenant.");
}

async function readInput(
  route: Route,
  request: Request,
  response: Response,
): Promise<{ tenant?: string; reason?: string }> {
  await new Promise<void>((resolve, reject) =>
    readJson(request, response, (error) => (error ? reject(error) : resolve())),
  );
  const parsed = route.input.safeParse({
    ...(route.method === "GET" ? request.query : request.body),
    ...request.params,
  });
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.slice(0, 5).map(({ path, message }) => `${path.join(".") || "input"}: ${message}`);
  throw new Refusal(400, faults.join("; ").slice(0, 1000));
}

function scopeOf(caller: Caller, asked: string | undefined): string | null {
  if (caller.tenant !== null && asked !== undefined && asked !== caller.tenant)
    throw new Refusal(403, `Your token reaches only the tenant "${caller.tenant}".`);
  return caller.tenant ?? asked ?? null;
}

function answerError({ log }: Service): ErrorRequestHandler {
  return (error: Error & { status?: number; code?: string }, request, response, next) => {
    if (response.headersSent) return next(error);
    const { status = 500 } = error;
    if (status === 401) response.set("www-authenticate", "Bearer");
    // Postgres quotes values in its messages, so only the code of one is logged.
    if (status >= 500)
      log.error({ route: request.route?.path }, "severity" in error ? error.code : describeError(error));
    const words =
      status === 413
        ? `The body is over ${BODY_MIB} MiB.`
        : status < 500
          ? error.message
          : `The console could not answer (${error.code ?? error.name}). Its log has more.`;
    response.status(status).json({ error: words });
  };
}
