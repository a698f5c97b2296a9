import type { VNode } from "preact";

const RING = "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0";

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4M12 17v.1",
  audit: "M6 3h9l4 4v14H6zM10 12h5M10 16h5",
  ban: `${RING}M5.7 5.7l12.6 12.6`,
  chart: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  check: "m5 12.5 4.5 4.5L19 7",
  clock: `${RING}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  decide: "M12 3l9 9-9 9-9-9z",
  down: "M12 4v11M7 10l5 5 5-5M5 20h14",
  eye: "M2 12s3.5-7 10-7 10 7 10 7-3.5 7-10 7S2 12 2 12M9.5 12a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0",
  failed: `${RING}M9 9l6 6M15 9l-6 6`,
  inbox: "M3 13h5l2 3h4l2-3h5M3 13l3-8h12l3 8v6H3z",
  jobs: "m12 3 9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  keys: "M2.5 6h19v12h-19zM7 10v.1M12 10v.1M17 10v.1M8 14h8",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H10",
  mail: "M3 5.5h18v13H3zM3.5 6.5 12 13l8.5-6.5",
  menu: "M4 7h16M4 12h16M4 17h16",
  pause: `${RING}M10 9v6M14 9v6`,
  person: "M8 8a4 4 0 1 0 8 0 4 4 0 1 0-8 0M5 20c1-6 13-6 14 0",
  plus: "M12 5v14M5 12h14",
  replay: "M4 4v5h5M4.5 9A8 8 0 1 1 4 13",
  reply: "M9 5 4 10l5 5M4 10h10a6 6 0 0 1 6 6v3",
  search: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0M16 16l4.5 4.5",
  send: "M21 3 3 10l7 4 4 7zM10 14 21 3",
  skip: `${RING}M8 12h8`,
  theme: `${RING}M12 3v18M12 9l5-4M12 14l8-6M12 19l9-7`,
  unknown: `${RING}M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3c-.7.4-1 .9-1 1.7M12 16.8v.1`,
  up: "M12 16V5M7 10l5-5 5 5M5 20h14",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
