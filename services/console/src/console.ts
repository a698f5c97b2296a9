import type { Service } from "@oncepost/runtime/service/service";
import { openStore } from "@oncepost/runtime/store/open";
import { apiRouter } from "./frame.js";
import { accessHandlers } from "./handlers/access.js";
import { incidentHandlers } from "./handlers/incidents.js";
import { jobHandlers } from "./handlers/jobs.js";
import { servePage } from "./serve-page.js";

export async function start(service: Service): Promise<void> {
  const store = await openStore(service);
  const handlers = {
    ...jobHandlers,
    ...incidentHandlers,
    ...accessHandlers,
  };
  service.app.use(servePage(), apiRouter(service, store, handlers));
}
