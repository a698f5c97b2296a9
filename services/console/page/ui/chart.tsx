import { scaleLinear, scaleUtc } from "d3-scale";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { utc } from "../lib/format.js";
import type { Tone } from "./content.js";

export interface Series<Point> {
  name: string;
  tone: Tone;
  value: (point: Point) => number | null;
}

interface ChartProps<Point> {
  title: string;
  /** Bars are stacked counts. Lines are measures, and have gaps where nothing was measured. */
  kind: "bars" | "lines";
  points: Point[];
  stepMs: number;
  series: Series<Point>[];
  format: (value: number) => string;
}

const HEIGHT = 168;
const MARGIN = { top: 8, right: 4, bottom: 22, left: 46 };

export function Chart<Point extends { at: string }>({
  title,
  kind,
  points,
  stepMs,
  series,
  format,
}: ChartProps<Point>): VNode {
  const box = useRef<HTMLElement>(null);
  const [width, setWidth] = useState(0);
  const [picked, pick] = useState<number>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const rows = points.map((point) => ({ at: Date.parse(point.at), values: series.map(({ value }) => value(point)) }));
  const sum = (values: (number | null)[]): number => values.reduce<number>((total, value) => total + (value ?? 0), 0);
  const most = Math.max(0, ...rows.flatMap(({ values }) => (kind === "bars" ? sum(values) : values.map(Number))));
  const [start, end] = [rows[0]?.at ?? 0, (rows.at(-1)?.at ?? 0) + stepMs];
  const x = scaleUtc([start, end], [MARGIN.left, width - MARGIN.right]);
  const y = scaleLinear([0, Math.max(most, 3)], [HEIGHT - MARGIN.bottom, MARGIN.top]).nice(3);
  const band = x(start + stepMs) - x(start);
  const shown = picked === undefined ? undefined : rows[picked];
  const column = (index: number): (number | null)[] => rows.map(({ values }) => values[index] ?? null);

  /** What the legend says of a series: its value at the cursor, or else its total or latest value. */
  function reading(index: number): string {
    const overall = kind === "bars" ? sum(column(index)) : column(index).findLast((value) => value !== null);
    const value = shown ? shown.values[index] : overall;
    return typeof value === "number" ? format(value) : "–";
  }
  const bars = (index: number): string =>
    rows
      .map(({ at, values }) => {
        const [base, top] = [y(sum(values.slice(0, index))), y(sum(values.slice(0, index + 1)))];
        return `M${x(at) + band * 0.12} ${base}V${top}h${band * 0.76}V${base}z`;
      })
      .join("");
  const line = (index: number): string =>
    rows
      .map(({ at, values: { [index]: value } }, row) => {
        const joined = typeof rows[row - 1]?.values[index] === "number";
        if (typeof value !== "number") return "";
        // A run starts with a small ring, so that a lone point shows.
        return `${joined ? "L" : "M"}${x(at) + band / 2} ${y(value)}${joined ? "" : "a1 1 0 1 0 0 .01"}`;
      })
      .join("");

  return (
    <section class="card chart" ref={box}>
      <h2>{title}</h2>
      <ul class="legend" aria-live={shown ? "polite" : "off"}>
        {kind === "lines" && !shown && <li>Latest:</li>}
        {series.map(({ name, tone }, index) => (
          <li key={name} class={`dot ${tone}`}>
            {name} <strong>{reading(index)}</strong>
          </li>
        ))}
      </ul>
      <svg
        height={HEIGHT}
        role="img"
        aria-label={`${title}. The arrow keys step through time.`}
        tabindex={0}
        onPointerMove={(event) => pick(Math.floor((event.offsetX - MARGIN.left) / band))}
        onPointerLeave={() => pick(undefined)}
        onBlur={() => pick(undefined)}
        onKeyDown={({ key }) => {
          const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
          if (step) pick(Math.max(0, Math.min(rows.length - 1, (picked ?? rows.length) + step)));
        }}
      >
        {width > 0 && (
          <>
            {y.ticks(3).map((value) => (
              <g key={value} transform={`translate(0 ${y(value)})`}>
                <line x1={MARGIN.left} x2={width} />
                <text x={MARGIN.left - 8} y={4} text-anchor="end">
                  {value > 0 ? format(value) : 0}
                </text>
              </g>
            ))}
            {shown && <rect x={x(shown.at)} y={0} width={band} height={y(0)} />}
            {series.map(({ name, tone }, index) => (
              <path key={name} class={`${kind} ${tone}`} d={kind === "bars" ? bars(index) : line(index)} />
            ))}
            {shown ? (
              <text x={width} y={HEIGHT - 4} text-anchor="end">
                {utc(shown.at).replace(":00.000", "")}
              </text>
            ) : (
              x
                .ticks(width / 110)
                .filter((time) => x(time) < width - 18)
                .map((time) => (
                  <text key={+time} x={x(time)} y={HEIGHT - 4} text-anchor="middle">
                    {end - start > 2 * 86_400_000 && +time % 86_400_000 === 0
                      ? time.toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" })
                      : time.toISOString().slice(11, 16)}
                  </text>
                ))
            )}
          </>
        )}
      </svg>
    </section>
  );
}
