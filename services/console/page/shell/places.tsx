import type { VNode } from "preact";
import type { Output } from "@oncepost/console/api/routes";
import type { WorkList } from "@oncepost/console/api/work";
import type { Query } from "../lib/route.js";
import { Audit } from "../pages/audit.js";
import { Jobs } from "../pages/jobs.js";
import { Overview } from "../pages/overview.js";
import { Pauses } from "../pages/pauses.js";
import { Pending, Search } from "../pages/search.js";
import { Suppressions } from "../pages/suppressions.js";
import { Unmatched } from "../pages/unmatched.js";
import { Work } from "../pages/work.js";
import { Timeline } from "../timeline/timeline.js";
import type { Tone } from "../ui/content.js";
import type { IconName } from "../ui/icon.js";

export type Backlog = Output<"backlog">;

export interface ViewProps {
  query: Query;
  backlog?: Backlog;
}

export interface Place {
  path: string;
  title: string;
  icon: IconName;
  /** Pressed after `g`. */
  key: string;
  View: (props: ViewProps) => VNode;
  count?: [of: keyof Backlog["counts"], tone: Tone];
}

const work = (list: WorkList): Pick<Place, "path" | "View"> => ({
  path: `/${list}`,
  View: ({ query }) => <Work list={list} query={query} />,
});

/** The navigation, the router and the keys all follow from this. */
export const SECTIONS: { title?: string; places: Place[] }[] = [
  {
    places: [
      { path: "/", title: "Overview", icon: "chart", key: "o", View: Overview },
      { path: "/search", title: "Search", icon: "search", key: "s", View: Search },
    ],
  },
  {
    title: "Needs a person",
    places: [
      { ...work("dead-letters"), title: "Dead letters", icon: "alert", key: "d", count: ["deadLetters", "bad"] },
      { ...work("failed"), title: "Failed", icon: "failed", key: "f", count: ["failed", "bad"] },
      { ...work("unknown"), title: "Unknown", icon: "unknown", key: "u", count: ["unknown", "doubt"] },
    ],
  },
  {
    title: "Waiting",
    places: [
      { ...work("parked"), title: "Parked", icon: "clock", key: "k", count: ["parked", "quiet"] },
      { path: "/pending", title: "Pending", icon: "send", key: "n", View: Pending, count: ["pending", "quiet"] },
      { ...work("retrying"), title: "Retrying", icon: "replay", key: "r", count: ["retrying", "warn"] },
      { path: "/pauses", title: "Pauses", icon: "pause", key: "p", View: Pauses, count: ["paused", "warn"] },
    ],
  },
  {
    title: "Records",
    places: [
      { path: "/suppressions", title: "Suppressions", icon: "ban", key: "b", View: Suppressions },
      { path: "/unmatched", title: "Unmatched feedback", icon: "reply", key: "m", View: Unmatched },
      { path: "/jobs", title: "Jobs", icon: "jobs", key: "j", View: Jobs },
      { path: "/audit", title: "Audit", icon: "audit", key: "a", View: Audit },
    ],
  },
];

export const PLACES = SECTIONS.flatMap(({ places }) => places);

export const viewAt = (path: string): Place["View"] | undefined =>
  path === "/timeline" ? Timeline : PLACES.find((place) => place.path === path)?.View;
