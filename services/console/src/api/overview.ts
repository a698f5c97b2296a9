import { z } from "zod";
import { count, maybeText, route, time } from "./route.js";

const window = z.enum(["1h", "24h", "7d"]).default("24h");
const milliseconds = z.number().nullable();

const figures = z.object({
  events: count,
  feedback: count,
  admitted: count,
  duplicate: count,
  skipped: count,
  operations: z
    .object({ accepted: count, waiting: count, failed: count, unknown: count, skipped: count, canceled: count })
    .describe("Those made in this time, by the state that they have reached."),
  latency: z
    .object({ p50: milliseconds, p95: milliseconds, p99: milliseconds })
    .describe("Milliseconds from the webhook, or from a delayed send's time, to the provider's acceptance."),
});

export const stage = z.enum(["events", "feedback", "parked", "outbox", "due", "unknown"]);

const rejectionSample = z.object({
  at: time,
  deliveryId: z.string(),
  detail: z.string(),
  request: z.string(),
  bytes: count,
  bodySha256: maybeText,
  contentType: maybeText,
  contentEncoding: maybeText,
  userAgent: maybeText,
  headerNames: z.array(z.string()),
  secretsTried: z.array(z.string()),
});

export const overview = {
  overview: route({
    method: "GET",
    path: "/api/overview",
    summary: "Flow, outcomes and latency over time",
    input: { window },
    output: z.object({ stepMs: count, series: z.array(figures.extend({ at: time })), totals: figures }),
  }),
  backlog: route({
    method: "GET",
    path: "/api/backlog",
    summary: "What waits at each stage, and how long each work list is",
    input: {},
    output: z.object({
      stages: z
        .array(z.object({ stage, count: count.nullable(), oldestAt: time.nullable() }))
        .describe(
          "`events` and `feedback` are Kafka's lag, with a null count while Kafka does not answer. " +
            "A tenant's token sees neither these nor `outbox`.",
        ),
      counts: z.object({
        parked: count,
        deadLetters: count,
        pending: count,
        retrying: count,
        failed: count,
        unknown: count,
        paused: count,
      }),
    }),
  }),
  rejections: route({
    method: "GET",
    path: "/api/rejections",
    summary: "Deliveries that the ingress refused, by endpoint and cause",
    input: { window },
    output: z.object({
      items: z.array(
        z.object({
          tenant: z.string(),
          source: z.string(),
          cause: z.string(),
          count,
          lastAt: time,
          samples: z.array(rejectionSample).describe("The newest few. Strangers chose most of this text."),
        }),
      ),
    }),
  }),
};
