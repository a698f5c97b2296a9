import { once } from "node:events";
import type { Config } from "@oncepost/core/config/config";
import { describeError } from "@oncepost/core/config/error";
import { prefixed } from "@oncepost/runtime/kafka/topics";
import { registrySetting } from "@oncepost/runtime/service/registry";
import { setting } from "@oncepost/runtime/service/settings";
import { versions } from "@oncepost/schemas/codec";

const REGISTRY_TIMEOUT_MS = 10_000;

export type Format = "avro" | "json";
export type Encode = (record: object) => Buffer | Promise<Buffer>;
export type Encoders = Record<"messages" | "decisions", Encode>;

/** Undefined when the topics are off. */
export function analystsFormat({ analysts }: Config): Format | undefined {
  if (analysts === false) return undefined;
  const format = analysts?.format ?? (setting("SCHEMA_REGISTRY_URL") ? "avro" : undefined);
  if (format === "avro") registrySetting();
  return format;
}

/** With Avro, registers both schemas. After that, encoding needs the registry no more. */
export async function openEncoders(format: Format, stopping: AbortSignal): Promise<Encoders> {
  if (format === "json") return { messages: toJson, decisions: toJson };
  const { SchemaRegistry, SchemaType } = await import("@kafkajs/confluent-schema-registry");
  const registry = new SchemaRegistry({ ...registrySetting(), retry: { retries: 0 } });

  async function register(topic: keyof Encoders, name: string): Promise<Encode> {
    const schema = JSON.stringify(versions(name).at(-1));
    const subject = `${prefixed(`projections.${topic}`)}-value`;
    const { id } = await registry.register({ type: SchemaType.AVRO, schema }, { subject });
    return (record) => registry.encode(id, record);
  }

  const registering = (async () => ({
    messages: await register("messages", "message"),
    decisions: await register("decisions", "decision"),
  }))();
  // The client has no deadline of its own.
  const late = once(AbortSignal.any([stopping, AbortSignal.timeout(REGISTRY_TIMEOUT_MS)]), "abort").then(() =>
    Promise.reject(new Error("it did not answer in time")),
  );
  return Promise.race([registering, late]).catch((error: unknown) => {
    throw new Error(`The analysts' topics wait for the schema registry: ${describeError(error)}`);
  });
}

function toJson(record: object): Buffer {
  return Buffer.from(JSON.stringify(record));
}
