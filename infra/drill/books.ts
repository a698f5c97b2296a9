import type { Delivered } from "../fakes/post-office.js";
import { FEEDBACK, has, PAYMENT, story, type FeedbackPart, type Part, type Story } from "./story.js";

const PLACES = new Map<Part, number>(PAYMENT.map((part, place) => [part, place]));

/** What the outside world saw: webhooks posted and answered, and mail received. An order takes about 100 bytes. */
export class Books {
  readonly seed: number;
  /** These three go by the order's number. */
  readonly stories: Story[] = [];
  readonly acknowledged: Story[] = [];
  readonly copies: number[] = [];
  /** Mail that nobody should have got, or not yet. */
  readonly unwanted: { order: number | undefined; what: string }[] = [];
  readonly counts = { deliveries: 0, retries: 0, mails: 0 };
  /** For each payment event, when it was first posted and first answered, by a clock that only counts. */
  readonly #posted: number[] = [];
  readonly #answered: number[] = [];
  readonly #openedAt = Date.now();
  readonly #pattern: RegExp;
  #clock = 0;

  constructor(seed: number) {
    this.seed = seed;
    this.#pattern = new RegExp(`order-${seed}-(\\d+)(?:\\.(\\w+))?`);
  }

  /** Gives the new order's number. */
  open(story: Story): number {
    this.acknowledged.push(0);
    this.copies.push(0);
    for (const times of [this.#posted, this.#answered]) times.push(...PAYMENT.map(() => 0));
    return this.stories.push(story) - 1;
  }

  /** The id of an order, or of one of its events. */
  id(order: number, part?: Part): string {
    return `order-${this.seed}-${order}${part ? `.${part}` : ""}`;
  }

  /** Finds one of those ids in a text. */
  read(text: string): { order: number; part: Part } | undefined {
    const [, order, part] = this.#pattern.exec(text) ?? [];
    return Number(order) < this.stories.length ? { order: Number(order), part: part as Part } : undefined;
  }

  notePosted(order: number, part: Part): void {
    if (PLACES.has(part)) this.#posted[slot(order, part)] ||= ++this.#clock;
  }

  noteAnswered(order: number, part: Part): void {
    this.acknowledged[order]! |= story(part);
    if (PLACES.has(part)) this.#answered[slot(order, part)] ||= ++this.#clock;
  }

  /** Whether one payment event was answered before another was first posted. */
  cameBefore(order: number, first: Part, second: Part): boolean {
    const answered = this.#answered[slot(order, first)]!;
    return answered > 0 && answered < this.#posted[slot(order, second)]!;
  }

  /** When a piece of feedback happened, by the provider's clock. No two orders agree, so a mix-up would show. */
  timeOf(order: number, part: FeedbackPart): number {
    return this.#openedAt - order + FEEDBACK.indexOf(part);
  }

  isDue(order: number): boolean {
    return !has(this.stories[order]!, "canceled");
  }

  /** Gives the order's number, if this is the first copy of its mail. */
  noteMail({ recipient, subject }: Delivered, isPaid: (order: number) => boolean): number | undefined {
    this.counts.mails++;
    const order = this.read(recipient)?.order;
    if (order === undefined) return void this.unwanted.push({ order, what: `${recipient} has no order` });
    if (!isPaid(order)) this.unwanted.push({ order, what: "was mailed, though it was not paid" });
    if (!subject.endsWith(` ${this.id(order)}`)) this.unwanted.push({ order, what: `got another's mail: ${subject}` });
    return ++this.copies[order]! === 1 ? order : undefined;
  }
}

/** Where a payment event stands in a list that has room for those of every order. */
export function slot(order: number, part: Part): number {
  return order * PAYMENT.length + PLACES.get(part)!;
}
