import type { VNode } from "preact";
import { api, forbidden } from "../lib/api.js";
import { useLoad } from "../lib/load.js";
import { Notice } from "../ui/content.js";

/** An open incident can be why nothing is sent, so it shows on every page. */
export function Incidents(): VNode {
  const load = useLoad(async () => (forbidden("incidents") ? [] : (await api().incidents({})).items), null, {
    every: 10_000,
  });
  return (
    <>
      {load.data?.map(({ id, kind, detail }) => (
        <Notice key={id} tone="warn">
          <strong>{kind === "restored" ? "Sending is on hold." : "Events may be missing."}</strong> {detail} See{" "}
          <code>oncepost recover --help</code>.
        </Notice>
      ))}
    </>
  );
}
