import { memo } from "react";
import type { PointerEvent } from "react";
import { number } from "../lib/format";
import { Input } from "../ui/fields";
import { eventsOf, PARTS } from "./call";
import type { Call, Part } from "./call";

const NAMES = Object.keys(PARTS) as Part[];
const FEWEST_COLUMNS = 12;
const MOST_WITH_GAPS = 120;

function heightOf(call: Call, parts: Part[]): number {
  return parts.reduce((sum, part) => sum + (call.composition[part] ?? 0), 0);
}

/** A round number, with room for the marks of events. */
function ceilingOf(calls: Call[]): number {
  const most = calls.reduce((max, call) => Math.max(max, heightOf(call, NAMES)), 10);
  const unit = 10 ** Math.floor(Math.log10(most)) / 5;
  return Math.ceil((1.1 * most) / unit) * unit;
}

/** One path for each part, however many turns there are. */
const Bars = memo(function Bars({
  calls,
  columns,
  top,
}: {
  calls: Call[];
  columns: number;
  top: number;
}) {
  const gap = columns > MOST_WITH_GAPS ? 0 : 0.12;
  const box = (x: number, from: number, height: number): string =>
    `M${x + gap} ${top - from}h${1 - 2 * gap}v${-height}h${2 * gap - 1}z`;
  const pathOf = (part: Part, i: number): string =>
    calls
      .map((call, x) => box(x, heightOf(call, NAMES.slice(0, i)), heightOf(call, [part])))
      .join("");
  const marks = calls
    .map((call, x) => (eventsOf(call).length ? `M${x + 0.5} 0v${top / 20}` : ""))
    .join("");
  return (
    <svg
      viewBox={`0 0 ${columns} ${top}`}
      preserveAspectRatio="none"
      role="img"
      aria-label="Tokens of each turn, stacked by part"
    >
      {NAMES.map((part, i) => (
        <path key={part} className={part} d={pathOf(part, i)} />
      ))}
      <path className="marks" d={marks} />
    </svg>
  );
});

interface CompositionProps {
  calls: Call[];
  selected: number;
  onSelect: (index: number) => void;
}

export function Composition({ calls, selected, onSelect }: CompositionProps) {
  const columns = Math.max(calls.length, FEWEST_COLUMNS);
  const top = ceilingOf(calls);
  const point = (event: PointerEvent): void => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const at = Math.floor(((event.clientX - left) / width) * columns);
    if (event.buttons) onSelect(Math.max(0, Math.min(calls.length - 1, at)));
  };
  return (
    <div className="composition">
      <div className="axis" aria-hidden>
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{number(value)}</span>
        ))}
      </div>
      <div className="plot" onPointerDown={point} onPointerMove={point}>
        <Bars calls={calls} columns={columns} top={top} />
        <i style={{ left: `${(100 * selected) / columns}%`, width: `${100 / columns}%` }} />
      </div>
      <Input
        type="range"
        aria-label="Turn"
        style={{ width: `${(100 * calls.length) / columns}%` }}
        min={1}
        max={calls.length}
        value={selected + 1}
        onChange={(event) => onSelect(Number(event.target.value) - 1)}
      />
      <ul className="legend">
        {NAMES.map((part) => (
          <li key={part} className={part}>
            {PARTS[part]} <b>{number(calls[selected]?.composition[part] ?? 0)}</b>
          </li>
        ))}
        <li className="marks">Event</li>
      </ul>
    </div>
  );
}
