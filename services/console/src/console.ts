import type { Service } from "@oncepost/runtime/service/service";
import { openStore } from "@oncepost/runtime/store/open";
import { apiRouter } from "./frame.js";
import { accessHandlers } from "./handlers/access.js";
import { feedbackHandlers } from "./handlers/feedback.js";
import { incidentHandlers } from "./handlers/incidents.js";
import { jobHandlers } from "./handlers/jobs.js";
import { servePage } from "./serve-page.js";
import { overviewHandlers } from "./handlers/overview.js";
import { repairHandlers } from "./handlers/repairs.js";
import { searchHandlers } from "./handlers/search.js";
import { timelineHandlers } from "./handlers/timeline.js";
import { workHandlers } from "./handlers/work.js";
import { collectRejections } from "./rejections.js";
import { startWatch } from "./watch.js";

export async function start(service: Service): Promise<void> {
  const store = await openStore(service);
  collectRejections(service, store.db);
  const handlers = {
    ...searchHandlers,
    ...timelineHandlers,
    ...overviewHandlers(startWatch(service, store.db)),
    ...workHandlers,
    ...repairHandlers,
    ...feedbackHandlers,
    ...jobHandlers,
    ...incidentHandlers,
    ...accessHandlers,
  };
  service.app.use(servePage(), apiRouter(service, store, handlers));
}
