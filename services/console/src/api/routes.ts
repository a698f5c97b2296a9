import type { z } from "zod";
import { access } from "./access.js";
import { feedback } from "./feedback.js";
import { incidents } from "./incidents.js";
import { jobs } from "./jobs.js";
import { overview } from "./overview.js";
import { repairs } from "./repairs.js";
import { search } from "./search.js";
import { timeline } from "./timeline.js";
import { work } from "./work.js";

/** The whole operator API, by name. The files in this folder import only zod, so that a browser can load them. */
export const routes = {
  ...search,
  ...timeline,
  ...overview,
  ...work,
  ...repairs,
  ...feedback,
  ...jobs,
  ...incidents,
  ...access,
};

export type Routes = typeof routes;
export type RouteName = keyof Routes;
export type Input<Name extends RouteName> = z.input<Routes[Name]["input"]>;
export type Output<Name extends RouteName> = z.output<Routes[Name]["output"]>;
