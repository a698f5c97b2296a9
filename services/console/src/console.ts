import type { Service } from "@oncepost/runtime/service/service";
import { openStore } from "@oncepost/runtime/store/open";

export async function start(service: Service): Promise<void> {
  await openStore(service);
}
