import { isObject } from "../json.js";

/** Field names, each with what to keep beneath it. `true` keeps all of it. */
type Wanted = Map<string, Wanted | true>;

/** Makes a function that copies only these dotted paths of a payload. A path applies to each item of a list. */
export function keeper(paths: readonly string[]): (payload: unknown) => unknown {
  const wanted = branch(paths.map((path) => path.split(".")));
  return (payload) => prune(payload, wanted);
}

function branch(paths: string[][]): Wanted {
  const wanted: Wanted = new Map();
  for (const [name = ""] of paths) {
    const below = paths.filter(([first]) => first === name).map((path) => path.slice(1));
    wanted.set(name, below.some((rest) => rest.length === 0) || branch(below));
  }
  return wanted;
}

function prune(value: unknown, wanted: Wanted | true): unknown {
  if (wanted === true) return value;
  if (Array.isArray(value)) return value.map((item) => prune(item, wanted));
  // Text where an object was expected is not a named field, so it goes too.
  if (!isObject(value)) return null;
  const present = [...wanted].filter(([name]) => Object.hasOwn(value, name));
  return Object.fromEntries(present.map(([name, below]) => [name, prune(value[name], below)]));
}
