import type { Page, Paging } from "@oncepost/runtime/store/pages";
import { findEvents, viewEvents, type EventFilter, type EventView } from "@oncepost/runtime/store/search-events";
import {
  findOperations,
  viewOperations,
  type OperationFilter,
  type OperationView,
  type State,
} from "@oncepost/runtime/store/search-operations";
import { lookUp, type Named } from "@oncepost/runtime/store/terms";
import type { search } from "../api/search.js";
import type { Call, Handlers } from "../handler.js";

const NOTHING = { items: [], next: null };

export const searchHandlers: Handlers<typeof search> = {
  async search(input, call) {
    const named = input.q === undefined ? undefined : await lookUp(call.db, call, input.q);
    const onlyEvents = input.source ?? input.type ?? input.secret ?? input.outcome;
    const onlyOperations = input.state ?? input.templateVersion;
    return {
      operations: onlyEvents ? NOTHING : await operations(input, call, named),
      events: onlyOperations ? NOTHING : await events(input, call, named),
    };
  },
  operations: (input, call) => operations(input, call),
  events: (input, call) => events(input, call),
};

async function operations(
  input: OperationFilter & Paging & { state?: State },
  call: Call,
  named?: Named,
): Promise<Page<OperationView>> {
  const filter = { ...input, states: input.state && [input.state] };
  const { items, next } = await findOperations(call.db, call, filter, input, named);
  return { items: await viewOperations(call.db, call.tenant, items), next };
}

async function events(input: EventFilter & Paging, call: Call, named?: Named): Promise<Page<EventView>> {
  const { items, next } = await findEvents(call.db, call, input, input, named);
  return { items: await viewEvents(call.db, call.tenant, items), next };
}
