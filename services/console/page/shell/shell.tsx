import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { api, known, manyTenants } from "../lib/api.js";
import { useLoad } from "../lib/load.js";
import { href, refine, useRoute } from "../lib/route.js";
import { Empty, Notice, Time } from "../ui/content.js";
import { Select } from "../ui/controls.js";
import { OpenDialog } from "../ui/dialog.js";
import { Icon } from "../ui/icon.js";
import { Incidents } from "./incidents.js";
import { useKeys } from "./keys.js";
import { viewAt } from "./places.js";
import { SearchBox } from "./search-box.js";
import { Sidebar } from "./sidebar.js";

export function Shell(): VNode {
  const { path, query } = useRoute();
  const { tenant } = query;
  const main = useRef<HTMLElement>(null);
  const [menu, setMenu] = useState(false);
  // It gives the navigation its counts, and is also the heartbeat.
  const pulse = useLoad(
    async () => ({ ...(await api().backlog({ tenant }, AbortSignal.timeout(8000))), at: new Date().toISOString() }),
    tenant,
  );
  useKeys();
  useEffect(() => {
    if (document.activeElement?.id !== "search") main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path, query.after, path === "/timeline" && query.q]);

  const View = viewAt(path) ?? Nowhere;
  return (
    <div class="shell">
      <button class="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar path={path} counts={pulse.data?.counts} open={menu} onPick={() => setMenu(false)} />
      <div>
        <div class="topbar">
          <div class="row">
            <button class="button plain menu" aria-label="Menu" aria-expanded={menu} onClick={() => setMenu(!menu)}>
              <Icon name={menu ? "close" : "menu"} />
            </button>
            <SearchBox onSearch={() => setMenu(false)} />
            {(manyTenants() || tenant) && (
              <Select
                label="Tenant"
                blank="All tenants"
                options={known().tenants}
                value={tenant}
                onChange={(tenant) => refine({ tenant })}
              />
            )}
            <span class={`badge dot wide ${pulse.error ? "bad" : "good"}`}>
              {pulse.error ? "Out of touch" : "Live"}
            </span>
          </div>
          <Incidents />
          {pulse.error && (
            <Notice tone="bad">
              <strong>Lost touch.</strong> {pulse.error}{" "}
              {pulse.data && (
                <>
                  Its last answer came <Time at={pulse.data.at} />, so what you see may be out of date.{" "}
                </>
              )}
              Still trying.
            </Notice>
          )}
        </div>
        <main ref={main} tabindex={-1}>
          <View key={path} query={query} backlog={pulse.data} />
        </main>
      </div>
      <OpenDialog />
    </div>
  );
}

function Nowhere(): VNode {
  return <Empty icon="unknown" title="There is no such page" action={<a href={href("/")}>Go to the overview</a>} />;
}
