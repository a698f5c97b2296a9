import { transportState } from "@oncepost/core/projections/fold";
import type { MessageRow } from "@oncepost/runtime/store/analysts";
import { mergeAll } from "@oncepost/runtime/store/feedback";

/** A record of the messages topic, as schemas/avro/message.*.avsc documents it. Null is a tombstone. */
export function toMessageRecord({ erased, projections, ...operation }: MessageRow, revision: number): object | null {
  if (erased) return null;
  const { transport, safety, engagement } = mergeAll(projections);
  return {
    ...operation,
    revision,
    transport: transportState(transport) ?? (operation.state === "accepted" ? "accepted" : null),
    bounce_class: transport.bounce ?? null,
    delayed_at: transport.delayedAt ?? null,
    delivered_at: transport.deliveredAt ?? null,
    bounced_at: transport.bouncedAt ?? null,
    failed_at: transport.failedAt ?? null,
    complained_at: safety.complainedAt ?? null,
    unsubscribed_at: safety.unsubscribedAt ?? null,
    suppressed_at: safety.suppressedAt ?? null,
    opens: engagement.opens ?? 0,
    clicks: engagement.clicks ?? 0,
    first_opened_at: engagement.firstOpenedAt ?? null,
    last_opened_at: engagement.lastOpenedAt ?? null,
    first_clicked_at: engagement.firstClickedAt ?? null,
    last_clicked_at: engagement.lastClickedAt ?? null,
  };
}
