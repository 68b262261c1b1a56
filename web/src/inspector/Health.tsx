import { percent } from "../lib/format";
import { Badge } from "../ui/basics";
import { toneOfBand } from "./call";
import type { Call, Figure } from "./call";

/** The bands are the server's. This only says where they lie. */
const FIGURES: Record<Figure, [name: string, meaning: string]> = {
  pressure: ["Pressure", "Of the window. Warning from 60%, critical from 80%."],
  cache_hit: ["Cache hit", "Not read again. Warning below 30%, critical below 10%."],
  drift: ["Drift", "Blocks that changed. Warning above 70%, critical above 90%."],
  repetition: ["Repetition", "Said before. Warning above 50%, critical above 80%."],
};

export function Health({ call: { health, bands } }: { call: Call }) {
  const cut = health.truncation;
  return (
    <ul className="tiles" aria-label="Health">
      {(Object.keys(FIGURES) as Figure[]).map((figure) => {
        const [name, meaning] = FIGURES[figure];
        const value = health[figure];
        const unrated = figure === "cache_hit" && health.cold_start ? "cold start" : "unknown";
        return (
          <li key={figure}>
            <span>{name}</span>
            <b>{value === null ? "–" : percent(value)}</b>
            <Badge tone={toneOfBand(bands[figure])}>{bands[figure] ?? unrated}</Badge>
            <small>{meaning}</small>
          </li>
        );
      })}
      <li>
        <span>Truncation</span>
        <b>{cut === null ? "–" : cut ? "Yes" : "No"}</b>
        <Badge tone={cut === null ? "plain" : cut ? "warn" : "good"}>
          {cut === null ? "unknown" : cut ? "warning" : "healthy"}
        </Badge>
        <small>Whether the reply was cut, or input was dropped.</small>
      </li>
    </ul>
  );
}
