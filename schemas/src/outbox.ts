import { codec } from "./codec.js";

export const wakes = codec<{ tenant: string; rule: string; step: string }>("wake");

export const outboxRows = codec<{ messages: { key: string; value: Buffer }[] }>("outbox-row");
