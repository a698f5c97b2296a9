import type { StartPeer } from "./peer.ts";

/** Only verifies and parses: the yardstick of the ingress. */
export const start: StartPeer = async () => async () => undefined;
