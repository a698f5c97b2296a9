import { hash } from "node:crypto";

/** A seeded stream of choices (Marsaglia's xorshift). Each purpose has its own, so that one never shifts another. */
export class Random {
  #state: number;

  constructor(seed: number, purpose: string) {
    this.#state = hash("sha256", `${seed} ${purpose}`, "buffer").readInt32LE() || 1;
  }

  /** A whole number from 0 to just under `bound`. */
  below(bound: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * bound);
  }

  percent(chance: number): boolean {
    return this.below(100) < chance;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)]!;
  }

  shuffle<Item>(items: readonly Item[]): Item[] {
    const left = [...items];
    return items.map(() => left.splice(this.below(left.length), 1)[0]!);
  }
}
