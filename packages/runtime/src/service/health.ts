import { Router, type RequestHandler } from "express";

type Check = () => boolean | Promise<boolean>;

/** `/healthz` fails when a restart would help, and `/readyz` when the service cannot do its job just now. */
export class Health {
  readonly #alive: [string, Check][] = [];
  readonly #ready: [string, Check][] = [];

  aliveWhen(name: string, check: Check): void {
    this.#alive.push([name, check]);
  }

  readyWhen(name: string, check: Check): void {
    this.#ready.push([name, check]);
  }

  routes(): Router {
    return Router().get("/healthz", answer(this.#alive)).get("/readyz", answer(this.#ready));
  }
}

function answer(checks: readonly [string, Check][]): RequestHandler {
  return async (_request, response) => {
    const results = await Promise.allSettled(checks.map(async ([, check]) => check()));
    const passed = results.map((result) => result.status === "fulfilled" && result.value);
    const failing = checks.filter((_, index) => !passed[index]).map(([name]) => name);
    response.status(failing.length > 0 ? 503 : 200).json({ ok: failing.length === 0, failing });
  };
}
