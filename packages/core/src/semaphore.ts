/** Gives back all but so many of the permits that are still held. */
export type Keep = (permits: number) => void;

/** Hands out a bounded number of permits, first come, first served. */
export class Semaphore {
  readonly #capacity: () => number;
  readonly #waiting: { permits: number; grant(): void }[] = [];
  #taken = 0;

  /** The capacity is asked for each time, so it may change. */
  constructor(capacity: () => number) {
    this.#capacity = capacity;
  }

  get waiting(): number {
    return this.#waiting.length;
  }

  get idle(): boolean {
    return this.#taken === 0;
  }

  take(permits = 1): Promise<void> {
    return new Promise((grant) => {
      this.#waiting.push({ permits, grant });
      this.give(0);
    });
  }

  give(permits = 1): void {
    this.#taken -= permits;
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      if (this.#taken > 0 && this.#taken + next.permits > this.#capacity()) return;
      this.#taken += next.permits;
      this.#waiting.shift();
      next.grant();
    }
  }

  /** Takes permits that go back in parts. */
  async hold(permits: number): Promise<Keep> {
    await this.take(permits);
    let held = permits;
    return (keep) => {
      const spare = Math.max(0, held - keep);
      held -= spare;
      this.give(spare);
    };
  }

  async with<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.take();
    try {
      return await work();
    } finally {
      this.give();
    }
  }
}
