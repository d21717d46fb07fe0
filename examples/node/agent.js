// A workspace run from Node.js, with the stock OpenTelemetry SDK and no gwtrace library.
//
//   gwtrace collect -o traces &
//   npm install && node agent.js
//   gwtrace validate traces
import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { AlwaysOnSampler, BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

// The exporter sends to localhost:4318, or to OTEL_EXPORTER_OTLP_ENDPOINT.
// A span that is sampled out, or dropped from a full queue, shows as a gap in the run.
const provider = new BasicTracerProvider({
  sampler: new AlwaysOnSampler(),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter(), { maxQueueSize: 100_000 })],
});
const tracer = provider.getTracer("trip-planner");

const runId = randomUUID();
let seq = 0;

function emit(kind, fields) {
  const event = Object.entries({ kind, run_id: runId, seq: seq++, ...fields });
  const attributes = Object.fromEntries(event.map(([field, value]) => [`gwtrace.${field}`, value]));
  tracer.startSpan(`gwtrace.${kind}`, { attributes }).end();
}

const key = randomBytes(32);
const digest = (content) => createHmac("sha256", key).update(content).digest("hex").slice(0, 32);

const rounds = [
  [
    { module: "planner", text: "search for trains", score: 0.9 },
    { module: "recall", text: "reuse last year's route", score: 0.4 },
  ],
  [
    { module: "planner", text: "book the 09:12", score: 0.6 },
    { module: "critic", text: "check the strike notice first", score: 1 },
  ],
];

emit("run_start", { name: "trip-planner", spec_version: "1.0" });
emit("workspace", { workspace: "board", k: 1, capacity: 1, policy: "top_k" });

let held = [];
for (const [cycle, proposals] of rounds.entries()) {
  const at = { workspace: "board", cycle };
  const ranked = proposals.map((p) => ({ ...p, item: `${p.module}-${cycle}` })).sort((a, b) => b.score - a.score);
  for (const { module, item, score, text } of ranked) {
    emit("candidate", { ...at, module, item, score, digest: digest(text) });
  }
  const [winner, ...losers] = ranked.map((p) => p.item);
  const version = cycle + 1;
  emit("selection", { ...at, module: "coordinator", selected: [winner], suppressed: losers });
  emit("update", { ...at, module: "coordinator", version, op: "overwrite", added: [winner], removed: held });
  held = [winner];
  emit("read", { ...at, module: "executor", version, function: "tool_choice" });
  emit("tool_call", { module: "executor", name: "search", status: "ok", inputs: held });
}

emit("run_end", { status: "ok", name: "completed" });
await provider.shutdown();
