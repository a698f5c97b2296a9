import { randomUUID } from "node:crypto";
import { describeError } from "@oncepost/core/config/error";
import { keysOf, readLeave, UNSUBSCRIBE_PATH, type Leave } from "@oncepost/core/effects/unsubscribe";
import { ownFeedback, toMessage } from "@oncepost/runtime/envelopes";
import type { Publisher } from "@oncepost/runtime/kafka/publisher";
import type { Service } from "@oncepost/runtime/service/service";
import { Router, type Response } from "express";
import { PAGE_HEADERS, pages, type Page } from "./unsubscribe-page.js";

/** One-click unsubscribe (RFC 8058). A GET only asks, because mail scanners follow every link. */
export function unsubscribeRoutes({ config, tenants, log }: Service, feedback: Publisher): Router {
  const router = Router();
  if (!config.unsubscribe) return router;
  const { secret } = config.unsubscribe;
  keysOf(secret);

  async function answer(token: string, confirmed: boolean): Promise<Page> {
    const leave = readLeave(secret, token);
    if (!leave) return pages.invalid();
    const { from } = tenants.get(leave.tenant) ?? {};
    const list = { sender: from?.name, category: leave.category };
    if (!confirmed) return pages.ask(list);
    await publish(feedback, leave);
    return pages.done(list);
  }

  // A pattern with no group, since Express answers a parameter that it cannot decode with a stack trace.
  const path = new RegExp(`^${UNSUBSCRIBE_PATH}/.*$`);
  return router.all(path, async (request, response, next) => {
    if (!["GET", "HEAD", "POST"].includes(request.method)) return next();
    const token = request.path.slice(UNSUBSCRIBE_PATH.length + 1);
    const page = await answer(token, request.method === "POST").catch((error: unknown) => {
      log.warn(`An unsubscribe request was not stored: ${describeError(error)}`);
      response.set("retry-after", "5");
      return pages.unavailable();
    });
    show(response, page);
  });
}

/** Each request is an event of its own, so that someone who was subscribed again can leave by the same link. */
function publish(feedback: Publisher, { tenant, category, operationId }: Leave): Promise<void> {
  const unknown = { messageId: null, recipient: null, bounce: null };
  const fact = { ...unknown, kind: "unsubscribed", time: Date.now(), operationId, category } as const;
  return feedback.publish([toMessage(ownFeedback(tenant, "unsubscribe", randomUUID(), fact))]);
}

function show(response: Response, { status, html }: Page): void {
  response.status(status).set(PAGE_HEADERS).type("html").send(html);
}
