import { obtain } from "@oncepost/core/collections";
import { partitionOf } from "@oncepost/runtime/kafka/sender";
import type { Delivered } from "../fakes/post-office.js";
import { sampleOrder, type Order } from "../fakes/shop.js";
import type { Books } from "./books.js";
import { Courier } from "./courier.js";
import { waitUntil } from "./patience.js";
import { Random } from "./random.js";
import type { Rig, World } from "./rig.js";
import { BEFORE_MAIL, FEEDBACK, has, ordinaryStory, PARTS, story, tenantOf, type Story } from "./story.js";
import { PARTITIONS, type TenantName } from "./terms.js";
import { businessWebhook, feedbackWebhook, type Webhook } from "./webhooks.js";

/** Everything happens on a tick, so that deliveries come in bursts and cost no timer each. */
const TICK_MS = 100;
/** New orders wait while this much is unanswered or unmailed, so that the drill goes at the machine's pace. */
const MOST_UNANSWERED = 2000;
const MOST_UNMAILED = 1500;
const REPEAT_PERCENT = 30;
const PROBE_MS = 250;

/** Plays the shop, its customers and the providers' webhooks, and writes down what they see. */
export class Traffic implements World {
  readonly courier: Courier;
  /** Deliveries a second, as far as the installation keeps up. */
  rate = (): number => 0;
  /** First deliveries of the orders begun so far, with the repeats that were decided on. */
  planned = 0;
  readonly #rig: Rig;
  readonly #books: Books;
  readonly #stories: Random;
  readonly #timing: Random;
  readonly #timer = setInterval(() => this.#tick(), TICK_MS);
  readonly #agenda = new Map<number, (() => void)[]>();
  /** Orders that the shop has yet to commit. */
  readonly #late = new Set<number>();
  readonly #probes = new Map<number, () => void>();
  #ticks = 0;
  #tickedAt = performance.now();
  #allowed = 0;
  #unmailed = 0;
  #planting = 0;

  constructor(rig: Rig, books: Books) {
    this.#rig = rig;
    this.#books = books;
    this.#stories = new Random(books.seed, "stories");
    this.#timing = new Random(books.seed, "timing");
    this.courier = new Courier(rig.fleet, books, (ms, act) => this.#later(ms, act));
    rig.world = this;
  }

  /** Whether all that was planned has been posted and answered. */
  get idle(): boolean {
    return this.courier.unanswered + this.#agenda.size + this.#planting === 0;
  }

  order(id: string): Order | undefined {
    const order = this.#books.read(id)?.order;
    if (order === undefined) return undefined;
    // Of the orders that a webhook outruns, half are still pending and half do not exist yet.
    if (this.#late.has(order)) return order % 2 ? { ...sampleOrder(id), state: "pending" } : undefined;
    return { ...sampleOrder(id), state: this.#books.isDue(order) ? "paid" : "canceled" };
  }

  onMail(mail: Delivered): void {
    const order = this.#books.noteMail(mail, (order) => this.#books.isDue(order) && !this.#late.has(order));
    if (order === undefined) return;
    const story = this.#books.stories[order]!;
    if (isAwaited(story)) this.#unmailed--;
    this.#probes.get(order)?.();
    if (has(story, "checkoutAfterMail")) {
      this.planned++;
      this.#later(300, () => this.#deliver(businessWebhook(this.#books, order, "checkout", "")));
    }
    for (const part of FEEDBACK.filter((part) => has(story, part))) {
      const webhook = feedbackWebhook(this.#books, order, part, mail);
      this.#later(this.#timing.below(500), () => this.#deliver(webhook));
    }
  }

  /** Starts an order. Its events come in any order: some together, some only once the last was answered. */
  begin(story: Story, partition?: number): number {
    const books = this.#books;
    const timing = this.#timing;
    const order = books.open(story);
    const resource = resourceOn(partition, tenantOf(story), books.id(order));
    this.planned += PARTS.filter((part) => part !== "notAvro" && has(story, part)).length;
    if (isAwaited(story)) this.#unmailed++;
    if (has(story, "late")) {
      this.#late.add(order);
      this.#later(100 + timing.below(1000), () => this.#late.delete(order));
    }

    const line = timing.shuffle(BEFORE_MAIL.filter((part) => has(story, part)));
    const next = (): void => {
      const part = line.pop();
      if (!part) return;
      const webhook = businessWebhook(books, order, part, resource);
      if (has(story, "probe")) return this.courier.post(webhook, { urgent: true });
      if (part === "notAvro") void this.#plant(webhook);
      else if (timing.percent(70)) return this.#deliver(webhook, next);
      else this.#deliver(webhook);
      next();
    };
    next();
    return order;
  }

  /** Keeps placing an order on each partition, until one of each has been mailed. Gives the milliseconds that took. */
  async timeRecovery(tenant: TenantName): Promise<number> {
    const began = performance.now();
    const silent = new Set(Array.from({ length: PARTITIONS }, (_, partition) => partition));
    let [probedAt, heardAt] = [-Infinity, began];
    const flows = (): boolean => {
      if (performance.now() - probedAt < PROBE_MS) return silent.size === 0;
      probedAt = performance.now();
      for (const partition of silent) {
        const order = this.begin(story("paid", "probe", tenant === "keyless" && tenant), partition);
        this.#probes.set(order, () => silent.delete(partition) && (heardAt = performance.now()));
      }
      this.courier.flush();
      return silent.size === 0;
    };
    await waitUntil("new mail flows on every partition", this.#rig.signal, flows, 20).finally(() =>
      this.#probes.clear(),
    );
    return heardAt - began;
  }

  close(): void {
    clearInterval(this.#timer);
    this.courier.close();
  }

  #deliver(webhook: Webhook, onAnswered?: () => void): void {
    this.courier.post(webhook, { onAnswered });
    if (!this.#timing.percent(REPEAT_PERCENT)) return;
    this.planned++;
    // Half of the repeats race the delivery before them.
    this.#later(this.#timing.below(2) * this.#timing.below(1000), () => this.#deliver(webhook));
  }

  async #plant({ order, part, id }: Webhook): Promise<void> {
    const { cluster, signal } = this.#rig;
    this.#planting++;
    await waitUntil("Kafka takes a record", signal, () => cluster.plant(id).then(() => true)).then(
      () => this.#books.noteAnswered(order, part),
      // Then it was never acknowledged, and nothing is owed for it.
      () => undefined,
    );
    this.#planting--;
  }

  #later(ms: number, act: () => void): void {
    obtain(this.#agenda, this.#ticks + 1 + Math.floor(ms / TICK_MS), () => []).push(act);
  }

  #tick(): void {
    const [now, rate] = [performance.now(), this.rate()];
    // What could not be sent is made up for, but only for a second.
    this.#allowed = Math.min(this.#allowed + (rate * (now - this.#tickedAt)) / 1000, this.planned + rate);
    this.#tickedAt = now;
    for (const act of this.#agenda.get(++this.#ticks) ?? []) act();
    this.#agenda.delete(this.#ticks);
    const hasRoom = (): boolean => this.courier.unanswered < MOST_UNANSWERED && this.#unmailed < MOST_UNMAILED;
    while (this.planned < this.#allowed && hasRoom()) this.begin(ordinaryStory(this.#stories));
    this.courier.flush();
  }
}

/** Mail that is sure to come. Without a key, it may end as unknown instead. */
function isAwaited(story: Story): boolean {
  return !has(story, "keyless") && !has(story, "canceled");
}

/** A payment id, whose events land on the given partition if one is given. */
function resourceOn(partition: number | undefined, tenant: TenantName, orderId: string): string {
  for (let salt = 0; ; salt++) {
    const resource = `pi_${salt}_${orderId}`;
    if (partition === undefined || partitionOf(`${tenant}/${resource}`, PARTITIONS) === partition) return resource;
  }
}
