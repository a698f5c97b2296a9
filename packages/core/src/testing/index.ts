import { fileURLToPath } from "node:url";
import { own } from "../collections.js";
import { checkConfig } from "../config/check.js";
import type { ConfigOptions } from "../config/config.js";
import type { Source } from "../sources/source.js";
import { readerOf, Rehearsal, type Rehearsed, type Scene } from "./rehearsal.js";

export type { Decision, Rehearsed } from "./rehearsal.js";

export interface TestDelivery<SourceName extends string = string> extends Scene<SourceName> {
  /** The records that exist, by the id that the event names. */
  records?: Record<string, unknown>;
}

export interface RuleKit<SourceName extends string = string> {
  /** What the rules make of one webhook. Throws when a rule or a template does. */
  deliver(delivery: TestDelivery<SourceName>): Promise<Rehearsed>;
}

/** Runs a config's rules with no servers. `root` is the config file's folder, the current one by default. */
export function testRules<Sources extends Record<string, Source>>(
  config: ConfigOptions<Sources>,
  { root = process.cwd() }: { root?: string | URL } = {},
): RuleKit<keyof Sources & string> {
  const rehearsal = new Rehearsal(checkConfig(config, typeof root === "string" ? root : fileURLToPath(root)));
  return {
    deliver: (delivery) =>
      rehearsal.play(
        delivery,
        readerOf((id) => own(delivery.records, id)),
      ),
  };
}
