import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { go } from "../lib/route.js";
import { Dialog, openDialog } from "../ui/dialog.js";
import { PLACES } from "./places.js";
import { switchTheme } from "./theme.js";

function step(by: number): void {
  const rows = [...document.querySelectorAll("main :is(tbody tr, .verdicts li)")].flatMap(
    (row) => row.querySelector<HTMLElement>("a, button") ?? [],
  );
  const at = rows.findIndex((row) => row.closest("tr, li")?.contains(document.activeElement));
  rows[Math.max(0, at + by)]?.focus();
}

const KEYS = new Map<string, [what: string, act: () => void]>([
  ["/", ["Find anything", () => document.querySelector<HTMLInputElement>("#search")?.focus()]],
  ["j", ["Next row", () => step(1)]],
  ["k", ["Previous row", () => step(-1)]],
  ["x", ["Select the row", () => document.activeElement?.closest("tr")?.querySelector("input")?.click()]],
  ["t", ["Light or dark", switchTheme]],
  ["?", ["This list", showKeys]],
]);

export function useKeys(): void {
  useLayoutEffect(() => {
    let going = false;
    function press(event: KeyboardEvent): void {
      const busy = document.querySelector("dialog[open], :is(input:not([type=checkbox]), select, textarea):focus");
      if (busy || event.ctrlKey || event.metaKey || event.altKey) return;
      const place = going && PLACES.find(({ key }) => key === event.key);
      const act = place ? () => go(place.path) : KEYS.get(event.key)?.[1];
      going = event.key === "g";
      if (!act) return;
      event.preventDefault();
      act();
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}

export function showKeys(): void {
  openDialog(
    <Dialog title="Keyboard shortcuts">
      <div class="fields">
        <Keys of={PLACES.map(({ title, key }) => [title, "g", key])} />
        <Keys of={[...[...KEYS].map(([key, [what]]) => [what, key]), ["Close, or leave the search", "Esc"]]} />
      </div>
    </Dialog>,
  );
}

function Keys({ of }: { of: string[][] }): VNode {
  return (
    <ul class="keys">
      {of.map(([what, ...keys]) => (
        <li key={what} class="row">
          {keys.map((key) => (
            <kbd key={key}>{key}</kbd>
          ))}
          {what}
        </li>
      ))}
    </ul>
  );
}
