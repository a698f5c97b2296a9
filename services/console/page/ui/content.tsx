import { Fragment, type ComponentChildren, type VNode } from "preact";
import { useEffect } from "preact/hooks";
import { duration, relative, utc } from "../lib/format.js";
import type { Load } from "../lib/load.js";
import { Signal, useSignal } from "../lib/signal.js";
import { Button } from "./controls.js";
import { Icon, type IconName } from "./icon.js";

export type Tone = "good" | "busy" | "warn" | "bad" | "doubt" | "quiet";

interface Parent {
  children?: ComponentChildren;
}

export function Page({
  title,
  lead,
  actions,
  children,
}: Parent & { title: string; lead?: ComponentChildren; actions?: ComponentChildren }): VNode {
  useEffect(() => void (document.title = `${title} · Oncepost`), [title]);
  return (
    <div class="stack">
      <header class="heading">
        <div>
          <h1>{title}</h1>
          {lead && <p>{lead}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function Card({ title, aside, children }: Parent & { title?: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

export function Badge({ tone, children }: Parent & { tone: Tone }): VNode {
  return <span class={`badge dot ${tone}`}>{children}</span>;
}

export function Notice({ tone, children }: Parent & { tone: Tone }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={tone === "good" ? "check" : "alert"} />
      <div>{children}</div>
    </div>
  );
}

export function Empty({
  icon = "check",
  tone = icon === "check" ? "good" : "quiet",
  title,
  action,
  children,
}: Parent & { icon?: IconName; tone?: Tone; title: string; action?: VNode }): VNode {
  return (
    <div class="empty">
      <span class={`disc ${tone}`}>
        <Icon name={icon} />
      </span>
      <h3>{title}</h3>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

/** Draws what was loaded, or else that it is on its way or why it failed. */
export function Loaded<Data>({
  load,
  children,
}: {
  load: Load<Data>;
  children: (data: Data) => ComponentChildren;
}): VNode {
  if (load.data !== undefined)
    return (
      <>
        {load.error && <Notice tone="warn">This could not be refreshed. {load.error}</Notice>}
        {children(load.data)}
      </>
    );
  if (!load.error) return <p class="loading">Loading…</p>;
  return (
    <Empty
      icon="alert"
      tone="bad"
      title="This could not be loaded"
      action={<Button onClick={load.reload}>Try again</Button>}
    >
      {load.error}
    </Empty>
  );
}

/** Names and values, without those that have no value. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

const tick = new Signal(0);
setInterval(() => tick.set(tick.value + 1), 1000);

/** A time that is `due` and has passed says so, since something should have happened by now. */
export function Time({ at, due }: { at: string; due?: boolean }): VNode {
  useSignal(tick);
  const late = Date.now() - Date.parse(at);
  return (
    <time dateTime={at} title={utc(at)}>
      {due && late > -2000 ? (late > 15_000 ? `${duration(late)} overdue` : "now") : relative(at, Date.now())}
    </time>
  );
}
