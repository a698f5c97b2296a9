import type { VNode } from "preact";
import { known, signOut } from "../lib/api.js";
import { capital, compact } from "../lib/format.js";
import { href } from "../lib/route.js";
import { Button } from "../ui/controls.js";
import { Icon } from "../ui/icon.js";
import { showKeys } from "./keys.js";
import { SECTIONS, type Backlog } from "./places.js";
import { Brand } from "./sign-in.js";
import { switchTheme } from "./theme.js";

interface Props {
  path: string;
  counts?: Backlog["counts"];
  /** On a narrow screen, it shows only while open. */
  open: boolean;
  onPick: () => void;
}

export function Sidebar({ path, counts, open, onPick }: Props): VNode {
  const { name, role, tenant } = known().caller;
  return (
    <nav class={`sidebar ${open ? "open" : ""}`}>
      <Brand />
      {SECTIONS.map(({ title, places }) => (
        <div key={title}>
          {title && <h2>{title}</h2>}
          <ul>
            {places.map(({ count, ...place }) => (
              <li key={place.path}>
                <a href={href(place.path)} aria-current={place.path === path ? "page" : undefined} onClick={onPick}>
                  <Icon name={place.icon} />
                  {place.title}
                  {count && counts && (
                    <span class={`badge ${counts[count[0]] > 0 ? count[1] : "quiet"}`}>
                      {compact(counts[count[0]])}
                    </span>
                  )}
                </a>
              </li>
            ))}
          </ul>
        </div>
      ))}
      <footer>
        <div>
          <strong>{name}</strong>
          <small>{tenant === null ? capital(role) : `${capital(role)} of ${tenant}`}</small>
        </div>
        <Button look="plain" icon="keys" label="Keyboard shortcuts" onClick={showKeys} />
        <Button look="plain" icon="theme" label="Switch between light and dark" onClick={switchTheme} />
        <Button look="plain" icon="leave" label="Sign out" onClick={signOut} />
      </footer>
    </nav>
  );
}
