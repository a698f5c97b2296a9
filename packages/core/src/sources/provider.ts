import type { Secrets } from "../config/secrets.js";
import type { Duration } from "../duration.js";
import type { Feedback } from "../projections/feedback.js";
import type { Untyped } from "../rules/rule.js";
import type { Body } from "./body.js";
import type { Field } from "./fields.js";
import type { Delivery, Draft, Protocol, Scheme, Source } from "./source.js";

/** Where an event's own facts are. */
export interface EventFields {
  /** Without one, an event is identified by a digest of its payload. */
  id?: Field;
  type?: Field;
  time?: Field;
  resource?: Field;
  version?: Field;
}

/** Feedback as a provider's file reads it. The time is the event's unless it says otherwise. */
export type Report = Pick<Feedback, "kind"> & Partial<Omit<Feedback, "kind">>;

/** All that is particular to one provider. */
export interface Provider extends EventFields, Protocol {
  name: string;
  scheme: Scheme;
  /** The names of its options, besides those that every source takes. */
  takes?: readonly string[];
  /** Reads a delivery that is more than JSON or a form in the body. Throws with the cause when it is unreadable. */
  parse?(delivery: Delivery): Body;
  /** The payloads of the events in a body, where that is not the body itself. It throws likewise. */
  split?(body: unknown, delivery: Delivery): unknown[];
  /** The id names the delivery, so the events of a batch are told apart by their place in it. */
  idPerDelivery?: boolean;
  /** Where the id is not signed: what is, or a digest of it. */
  fingerprint?(payload: unknown, delivery: Delivery, type: string): string | undefined;
  /** The names of the event's account, from signed content. A provider without it needs a field to be shared. */
  accounts?(payload: unknown, delivery: Delivery): unknown[];
  isFeedback?(type: string): boolean;
  /** What an event says of mail that was sent, or of its recipient. */
  reports?(payload: unknown, type: string): Report[];
  /** A credential in the body, which is blanked wherever it stands before anything is stored. */
  credential?(body: unknown): string | undefined;
  /** The headers that go with a body, besides its signature. */
  headers?(draft: Draft): Record<string, string>;
  /** Puts a body into the form in which it travels, where that is not the body as it stands. */
  encode?(draft: Draft): Draft;
  sample: Source["sample"];
}

/** Any validator that follows Standard Schema, as zod, Valibot and ArkType do. */
export interface Schema<Output> {
  readonly "~standard": {
    validate(value: unknown): Checked<Output> | Promise<Checked<Output>>;
  };
}

type Checked<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[];
    };

/** What every source takes. */
export interface SourceOptions<Payload = unknown> {
  /** For a shared source, or for a single tenant. Several tenants each need their own, in their `secrets`. */
  secret?: Secrets;
  /** What events are about, where the provider's default does not suit. The default stands where this gives nothing. */
  resource?: Field<Untyped>;
  /** Types the payload for rules, and checks it before they run. */
  schema?: Schema<Payload>;
  /** Store only these dotted paths of the payload, and not the original bytes. A path goes through lists. */
  keep?: readonly string[];
  /** One URL for all tenants. `true` reads the account where the provider puts it; a field says where else. */
  shared?: boolean | Field;
}

/** What a source takes when its provider signs a time. */
export interface TimedOptions<Payload = unknown> extends SourceOptions<Payload> {
  /** How far the signed time may be from this machine's clock. */
  tolerance?: Duration;
}
