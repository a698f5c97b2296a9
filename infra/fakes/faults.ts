export interface FaultOptions<Request> {
  /** How many requests it strikes. One by default, or with `when` every one that matches. */
  times?: number;
  when?(request: Request): boolean;
}

/** The script of what goes wrong at a fake. */
export class Faults<Fault, Request> {
  /** Asked about each request that no scripted fault strikes. A seeded drill drives this. */
  hook: ((request: Request) => Fault | undefined) | undefined;
  #script: { fault: Fault; left: number; when: FaultOptions<Request>["when"] }[] = [];
  #stalled: (() => void)[] = [];

  add(fault: Fault, { when, times = when ? Infinity : 1 }: FaultOptions<Request> = {}): void {
    this.#script.push({ fault, left: times, when });
  }

  /** Drops the script and the hook, and lets stalled requests go on. */
  clear(): void {
    this.#script = [];
    this.hook = undefined;
    this.release();
  }

  /** Lets the requests that are stalled now go on. */
  release(): void {
    for (const resume of this.#stalled.splice(0)) resume();
  }

  /** How many requests are stalled now. */
  get stalled(): number {
    return this.#stalled.length;
  }

  next(request: Request): Fault | undefined {
    const entry = this.#script.find(({ left, when }) => left > 0 && (when?.(request) ?? true));
    if (!entry) return this.hook?.(request);
    entry.left--;
    return entry.fault;
  }

  stall(): Promise<void> {
    return new Promise((resume) => this.#stalled.push(resume));
  }
}
