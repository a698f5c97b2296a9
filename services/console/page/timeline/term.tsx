import type { VNode } from "preact";
import { known } from "../lib/api.js";
import { timelineOf } from "../lib/route.js";

/** A link to a term's timeline. One with a masked address in it would find nothing, so it stays text. */
export function Term({ q }: { q: string }): VNode {
  const masked = known().caller.role === "viewer" && /\*{3}(@|%40)/.test(q);
  return masked ? <>{q}</> : <a href={timelineOf(q)}>{q}</a>;
}
