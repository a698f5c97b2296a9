import { resendError } from "@oncepost/infra/fakes/resend";
import { startFeedback } from "./support/feedback.js";
import { eventually, until } from "./support/until.js";

const asked = [];
const answers = new Map();
let open = false;
let f;

beforeAll(async () => {
  f = await startFeedback(
    { RECONCILE_AFTER: "200ms" },
    {
      perSecond: 40,
      onQuery({ path, headers }) {
        const id = path.split("/").at(-1);
        const tenant = headers.authorization.replace("Bearer re_", "");
        asked.push({ id, tenant, time: Date.now() });
        if (tenant === "south") return resendError(401, "restricted_api_key", "This key can only send emails.");
        // Until a test says what became of a message, the provider has no news of it.
        return open ? undefined : { status: 200, body: { id, last_event: answers.get(id) ?? "queued" } };
      },
    },
  );
});
afterAll(() => f.stop());

const inquiries = (mail) => f.system.query("select from oncepost.inquiries where operation_id = $1", mail.id);

test.concurrent("feedback whose retries ran out is recovered, and is marked as looked up", async () => {
  const mail = await f.send("receipt", "lost");
  answers.set(mail.provider_id, "delivery_delayed");
  await until(() => f.feedback(mail));
  answers.set(mail.provider_id, "complained");
  await eventually(async () => {
    const { history } = await f.feedback(mail);
    expect(history.map(({ kind, origin }) => `${kind} by ${origin}`).sort()).toEqual([
      "complained by reconciliation",
      "delayed by reconciliation",
      "delivered by reconciliation",
    ]);
  });
  expect(await f.send("receipt", "lost.2")).toMatchObject({ state: "skipped", reason: "suppressed: complained" });
});

test.concurrent("a rule can listen to what a look-up finds", async () => {
  answers.set((await f.send("receipt", "failing")).provider_id, "failed");
  expect(await f.settled("alarm", "failing")).toMatchObject({ state: "accepted" });
});

test.concurrent("final feedback ends the asking", async () => {
  const mail = await f.send("receipt", "heard");
  await until(async () => (await inquiries(mail)).length > 0);
  await f.hear(mail, "delivered");
  await eventually(async () => expect(await inquiries(mail)).toEqual([]));
});

test.concurrent("so does erasure, since the answer names the recipient", async () => {
  const mail = await f.send("receipt", "forgotten");
  await until(async () => (await inquiries(mail)).length > 0);
  await f.finished(await f.api.erase({ address: mail.address }));
  await eventually(async () => expect(await inquiries(mail)).toEqual([]));
});

test.concurrent("a key that cannot read is asked ever more seldom, and still sends", async () => {
  await Promise.all([1, 2, 3, 4, 5, 6].map((n) => f.send("receipt", `blind${n}`, "south")));
  const times = await until(() => {
    const south = asked.filter(({ tenant }) => tenant === "south");
    return south.length >= 6 && south.map(({ time }) => time);
  });
  expect(times[5] - times[4]).toBeGreaterThanOrEqual(400);
  expect(await f.system.query("select from oncepost.pauses")).toEqual([]);
  expect(await f.send("receipt", "blind7", "south")).toMatchObject({ state: "accepted" });
  expect(f.system.logs().match(/cannot be looked up/g)).toHaveLength(1);
});

test("a backlog is looked up at half the account's rate at most", async () => {
  open = true;
  const mails = await Promise.all(Array.from({ length: 25 }, (_, n) => f.send("receipt", `many${n}`)));
  for (const mail of mails) await until(() => f.feedback(mail));
  const times = asked.filter(({ id }) => mails.some((mail) => mail.provider_id === id)).map(({ time }) => time);
  expect(Math.min(...times.slice(1).map((time, index) => time - times[index]))).toBeGreaterThanOrEqual(50);
});
