import {
  isSpanContextValid,
  ProxyTracer,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes,
  type Context,
  type Span,
  type Tracer,
} from "@opentelemetry/api";

const TRACEPARENT = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/;
const KINDS = {
  delivery: SpanKind.SERVER,
  process: SpanKind.CONSUMER,
  decide: SpanKind.INTERNAL,
  attempt: SpanKind.CLIENT,
};

/** A W3C traceparent, which is how a trace crosses Kafka and Postgres. Without a valid one, a span starts a trace. */
export type Parent = string | null | undefined;

/** One stage of one event's way. Attributes are ids and names: never an address, a secret, a body or a reason. */
export class Stage {
  readonly #span: Span;

  constructor(span: Span) {
    this.#span = span;
  }

  /** The parent of the stages that follow. It also tells them when the trace is not sampled. */
  get traceparent(): string {
    const { traceId, spanId, traceFlags } = this.#span.spanContext();
    return `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`;
  }

  /** A stage that never ends is never exported. */
  end(attributes: Attributes, failed = false): void {
    for (const [name, value] of Object.entries(attributes))
      if (value != null) this.#span.setAttribute(`oncepost.${name}`, value);
    if (failed) this.#span.setStatus({ code: SpanStatusCode.ERROR });
    this.#span.end();
  }
}

export class Tracing {
  readonly #tracer: Tracer;

  /** Undefined unless the user has registered an OpenTelemetry SDK by now, so that one check spares all the work. */
  static open(service: string): Tracing | undefined {
    const tracer = trace.getTracer(`oncepost.${service}`);
    return tracer instanceof ProxyTracer ? undefined : new Tracing(tracer);
  }

  private constructor(tracer: Tracer) {
    this.#tracer = tracer;
  }

  start(name: keyof typeof KINDS, parent: Parent, startTime?: number): Stage {
    return new Stage(this.#tracer.startSpan(name, { kind: KINDS[name], startTime }, contextOf(parent)));
  }

  /** The API has no call for this, and a service's thread gets no signal on which the user's own code could do it. */
  async flush(): Promise<void> {
    const registered: object & { getDelegate?(): object } = trace.getTracerProvider();
    const provider: { forceFlush?(): Promise<void> } = registered.getDelegate?.() ?? registered;
    await provider.forceFlush?.();
  }
}

function contextOf(parent: Parent): Context {
  const [, traceId = "", spanId = "", flags = ""] = TRACEPARENT.exec(parent ?? "") ?? [];
  const remote = { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true };
  return isSpanContextValid(remote) ? trace.setSpanContext(ROOT_CONTEXT, remote) : ROOT_CONTEXT;
}
