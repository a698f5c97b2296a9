/** The part before an "@", plain or as a URL spells it. It starts only at a word's edge, so it runs in linear time. */
const LOCAL_PART = /(?<![^\s<>()[\],;:/="])([^\s<>()[\],;:/="@])[^\s<>()[\],;:/="@]*"?(?=@|%40)/gu;

/** A replacer for JSON.stringify. Reasons, keys and ids can quote an address, so every text is masked for a viewer. */
export function maskAddresses(_key: string, value: unknown): unknown {
  return typeof value === "string" && /@|%40/.test(value) ? value.replace(LOCAL_PART, "$1***") : value;
}
