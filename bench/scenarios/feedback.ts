import type { Bench } from "../harness/bench.ts";
import { feedbackRequest, sentMail, type Sent } from "../harness/feedback.ts";
import { flood, floodInParts } from "../harness/load.ts";
import { numbers, type Orders } from "../harness/orders.ts";
import { cpuPer } from "../harness/proc.ts";
import { labelled, ratio, type Figures, type Report } from "../harness/report.ts";
import { RATE, rush, warmUp } from "../harness/rush.ts";
import { drained, now, perSecond } from "../harness/time.ts";
import type { Trial } from "../harness/trial.ts";
import { trickle } from "../harness/trickle.ts";

const RECEIPTS = "Receipts a second";
const EVENTS = "Feedback events a second";
const BEHIND = "Receipts behind the backlog";

export async function feedback(bench: Bench): Promise<Report> {
  const { orders, backlog = 100_000 } = bench.options;
  const figures = await bench.repeat(async (trial) => {
    await trial.start();
    await warmUp(trial);
    const receipts = (await rush(trial, orders)).figures[RATE];
    const mail = await sentMail(trial);
    await hear(trial, mail.slice(0, -orders));
    const rate = await hear(trial, mail.slice(-orders));
    const behind = await behindOpens(trial, mail, backlog);
    await trial.storage.expect(2 * mail.length + backlog, "oncepost.feedback");
    await trial.storage.expect(mail.length, "oncepost.projections");
    return { [RECEIPTS]: receipts, ...rate, "Opens in the backlog": backlog, ...behind };
  });

  return {
    title: "Feedback",
    tables: [Object.entries(figures).map(([Figure, Measured]) => ({ Figure, Measured }))],
    targets: [
      { target: "Feedback events ÷ receipts", measured: ratio(figures[EVENTS], figures[RECEIPTS]), least: 2 },
      { target: "Median receipt behind the backlog, ms", measured: figures[`${BEHIND}: Median ms`], most: 100 },
    ],
    voided: bench.takeVoided(),
  };
}

/** Each mail is delivered and then opened. Timed from the first webhook until the last is folded. */
async function hear(trial: Trial, mail: Sent[]): Promise<Figures> {
  const types = ["email.delivered", "email.opened"] as const;
  const requests = types.flatMap((type) => mail.map((one) => feedbackRequest(one, type)));
  return trial.profiled(async () => {
    const before = trial.cpu();
    const { startedAt } = await flood(trial.ports.ingress, requests);
    await trial.caughtUp("feedback");
    return {
      [EVENTS]: perSecond(requests.length, now() - startedAt),
      ...labelled("CPU µs a feedback event", cpuPer(requests.length, before, trial.cpu())),
    };
  });
}

/** The opens pile up while only the ingress runs. Then all starts again, and receipts are timed until the pile is gone. */
async function behindOpens(trial: Trial, mail: Sent[], count: number): Promise<Figures> {
  const opens = (part: Orders): Buffer[] =>
    numbers(part).map((index) => feedbackRequest(mail[index % mail.length]!, "email.opened"));
  await trial.stop();
  await trial.startServices("ingress");
  await floodInParts(trial.ports.ingress, { first: 0, count }, opens);
  await trial.stop();

  const published = await trial.storage.published("feedback");
  await trial.start();
  let left = count;
  const [latency] = await Promise.all([
    trickle(trial, 30, () => left <= 0),
    drained("opens unread", async () => (left = published - (await trial.applied("feedback")))),
  ]);
  return labelled(BEHIND, latency);
}
