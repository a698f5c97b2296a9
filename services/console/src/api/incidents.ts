import { z } from "zod";
import { count, id, reason, route, time } from "./route.js";

const incident = z.object({
  id,
  kind: z.enum(["restored", "expired", "recreated"]).describe("While a `restored` incident is open, nothing is sent."),
  detail: z.string(),
  detectedAt: time,
  unread: count.describe("Records that the processor has yet to read again before recovery can begin."),
});

export const incidents = {
  incidents: route({
    method: "GET",
    path: "/api/incidents",
    summary: "List the open incidents: a restored database, expired records or a recreated topic",
    everyTenant: true,
    input: {},
    output: z.object({ items: z.array(incident) }),
  }),

  recover: route({
    method: "POST",
    path: "/api/incidents/recover",
    summary: "Close the open incidents. After a restore, first make unknown whatever may have gone out",
    everyTenant: true,
    input: {
      reason,
      downSince: time.optional().describe("When the lost database last worked. Later events are surely unsent."),
    },
    output: z.object({
      done: z.boolean().describe("False when there is more to do: call again."),
      unknown: count,
      accepted: count.describe("Operations that feedback shows to have gone out."),
      deadLetters: count.describe("Parked events that may have been decided and mailed."),
    }),
  }),
};
