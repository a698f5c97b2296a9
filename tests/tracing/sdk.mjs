// A user's tracing set-up. The exporter takes its URL from OTEL_EXPORTER_OTLP_ENDPOINT.
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

if (!process.env.OTEL_EXPORTER_OTLP_ENDPOINT) throw new Error("Name the test's collector.");
new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] }).register();
