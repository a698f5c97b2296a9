// Each case takes one safeguard away from outside, and runs a small drill on the same installation.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jest } from "@jest/globals";
import { drill } from "@oncepost/infra/drill/drill";
import { PATIENCE_MS } from "@oncepost/infra/drill/patience";
import { formatReport } from "@oncepost/infra/drill/report";
import { openRig } from "@oncepost/infra/drill/rig";
import { Traffic } from "@oncepost/infra/drill/traffic";
import { CLI } from "./support/system.js";

jest.setTimeout(300_000);

const dataDir = mkdtempSync(join(tmpdir(), "oncepost-judge-"));
let rig;
let seed = 0;

beforeAll(async () => {
  rig = await openRig({ cli: CLI, dataDir, sessionMs: 3 * PATIENCE_MS });
});

afterEach(async () => {
  for (const { faults } of Object.values(rig.providers)) faults.clear();
  await rig.pool.query("drop function if exists sabotage cascade");
});

afterAll(async () => {
  await rig?.close();
  rmSync(dataDir, { recursive: true });
});

/** Runs `body` before each row that is written to the table. */
function onWrite(table: string, body: string) {
  return rig.pool.query(`
    create function sabotage() returns trigger language plpgsql as $$ begin ${body}; return new; end $$;
    create trigger sabotage before insert or update on oncepost.${table} for each row execute function sabotage()`);
}

async function expectRed(expected: string[], deliveries = 400) {
  const report = await drill(rig, { seed: ++seed, deliveries, faults: 0 });
  const red = Object.entries(report.checks).filter(([, { violations }]) => violations > 0);
  expect(Object.fromEntries(red)).toEqual(Object.fromEntries(expected.map((name) => [name, expect.anything()])));
  expect(report.passed).toBe(false);
  return formatReport(report);
}

test("a provider that ignores idempotency keys doubles mail", async () => {
  const seen = new Set();
  rig.providers.keyed.faults.hook = (request) => {
    const isRepeat = seen.has(request.idempotencyKey);
    seen.add(request.idempotencyKey);
    request.idempotencyKey = undefined;
    return isRepeat ? undefined : "accept-then-hang-up";
  };
  expect(await expectRed(["once"])).toMatch(/FAIL {2}no recipient has two copies.*\n +order-\d+-\d+ got 2 copies/);
});

test("operations that are no longer unique double mail", async () => {
  await onWrite(
    "operations",
    "if tg_op = 'INSERT' then delete from oncepost.operations where id = new.id and tenant = 'keyless' and state = 'accepted'; end if",
  );
  // It takes a second event after the mail has gone, and a provider with no key to catch the repeat.
  await expectRed(["once"], 1200);
});

test("a store that swallows events loses them, though no mail is missing", async () => {
  await onWrite(
    "events",
    `if tg_table_name = 'events' then
      if new.type = 'payment_intent.created' then return null; end if;
    elsif not exists (select from oncepost.events where id = new.event_id) then return null;
    end if`,
  );
  // One that comes behind a parked event goes whole too. Parked with nothing to decide, it would never drain.
  await rig.pool.query(
    "create trigger sabotage before insert on oncepost.parked for each row execute function sabotage()",
  );
  expect(await expectRed(["stored"])).toMatch(/order-\d+-\d+\.created is lost/);
});

test("a store that swallows decisions leaves events undecided", async () => {
  await onWrite("decisions", "if new.rule is null then return null; end if");
  await expectRed(["decided"]);
});

test("decisions in reverse are out of order", async () => {
  await onWrite("decisions", "new.id = 1000000000 - new.id");
  await expectRed(["ordered"]);
});

test("a store that swallows operations leaves mail unsent", async () => {
  await onWrite("operations", "if new.record_id like '%7' then return null; end if");
  expect(await expectRed(["arrived"])).toMatch(/order-\d+-\d*7 got 0 copies, and its operation is absent/);
});

test("a provider that says yes and sends nothing is found out", async () => {
  const deliver = jest.spyOn(rig.providers.keyless, "deliver").mockImplementation(() => undefined);
  await expectRed(["arrived", "recorded"]).finally(() => deliver.mockRestore());
});

test("an unknown is wrong after a refusal that was stored, and only counted after one that was lost", async () => {
  const { faults } = rig.providers.keyless;
  faults.add("rate-limit", { times: 2 });
  faults.add("accept-then-hang-up");
  // Both refusals end as unknown. The first is stored as if its dispatcher had died before it could report.
  await rig.pool.query(`
    create sequence refusals;
    create function sabotage() returns trigger language plpgsql as $$ begin
      if tg_table_name = 'attempts' then
        if new.answer like '429%' and old.finished_at is null then
          if nextval('refusals') = 1 then new.answer = null; end if;
        end if;
      elsif new.state = 'retrying' and new.reason like '%answered 429%' then
        new.state = 'unknown'; new.request_id = old.request_id;
      end if;
      return new;
    end $$;
    create trigger sabotage before update on oncepost.operations for each row execute function sabotage();
    create trigger sabotage before update on oncepost.attempts for each row execute function sabotage()`);
  const report = await expectRed(["recorded"]);
  expect(report.match(/is unknown .*, though every request was refused/g)).toHaveLength(1);
  expect(report).toContain("3 shown as unknown, of which 2 have no copy in the inbox");
});

test("a shop that calls every order paid gets mail sent that was not due", async () => {
  const { order } = Traffic.prototype;
  const lie = jest.spyOn(Traffic.prototype, "order").mockImplementation(function (id) {
    const truth = order.call(this, id);
    return truth?.state === "canceled" ? { ...truth, state: "paid" } : truth;
  });
  await expectRed(["wanted"]).finally(() => lie.mockRestore());
});

test("a tampered projection differs from the books and from a rebuild", async () => {
  await onWrite(
    "projections",
    `if tg_op = 'INSERT' then new.state = jsonb_set(new.state, '{engagement,opens}', '5'); end if`,
  );
  await expectRed(["projected", "rebuilt"]);
});

test("a service that dies unasked fails the drill", async () => {
  rig.fleet.ready("console")[0].child.kill("SIGKILL");
  expect(await expectRed(["recovered"])).toMatch(/console-\d+ ended by itself/);
});

// The rig's session outlasts the drill's patience, so this cannot pass by waiting for the old members to expire.
test("with every safeguard back it passes, even when the consumers' coordinator has just died", async () => {
  await (await rig.cluster.leaderOf("__consumer_offsets", 0)).kill();
  expect(formatReport(await drill(rig, { seed: ++seed, deliveries: 400, faults: 0 }))).toMatch(/PASSED$/);
});
