import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import type { ServiceName } from "@oncepost/runtime/service/settings";
import { runService } from "./run-service.js";

await runService(workerData as ServiceName, once(parentPort!, "message"));
process.exit(0);
