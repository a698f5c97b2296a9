import { describeError } from "@oncepost/core/config/error";
import { openTenants } from "@oncepost/core/config/tenants";
import { openLog } from "@oncepost/runtime/service/log";
import { Service } from "@oncepost/runtime/service/service";
import type { ServiceName } from "@oncepost/runtime/service/settings";
import { loadConfig } from "./load-config.js";

const WIRING: Record<ServiceName, () => Promise<{ start(service: Service): Promise<void> }>> = {
  ingress: () => import("@oncepost/ingress/ingress"),
  processor: () => import("@oncepost/processor/processor"),
  dispatcher: () => import("@oncepost/dispatcher/dispatcher"),
  console: () => import("@oncepost/console/console"),
};

/** Runs one service until `stop` resolves, then shuts it down in order. */
export async function runService(name: ServiceName, stop: Promise<unknown>): Promise<void> {
  const [config, { start }] = await Promise.all([loadConfig(), WIRING[name]()]);
  const log = openLog(name);
  const tenants = await openTenants(config, {
    onError: (tenant, error) => log.error({ tenant }, describeError(error)),
  });
  const service = new Service(name, config, tenants, log);
  try {
    await Promise.race([service.start(start).then(() => stop), stop]);
  } finally {
    await service.stop();
  }
}
