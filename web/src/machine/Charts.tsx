import { count, date, number, size, words } from "../lib/format";
import { copiesOf, isRelied, STAGE_NAMES } from "./scorecard";
import type { Scorecard, Stage } from "./scorecard";

function toneOf(stage: Stage): string {
  if (isRelied(stage)) return stage.runs_with_residue ? "bad" : "good";
  return stage.runs_with_residue ? "warn" : "plain";
}

function residueOf(stage: Stage): string {
  const unzeroed = stage.bytes_not_zero ? `, ${size(stage.bytes_not_zero)} not zero` : "";
  return `${count(copiesOf(stage), "copy", "copies")}${unzeroed}, in ${number(stage.runs_with_residue)} of ${count(stage.runs, "run")}`;
}

/** The copies of a canary that each stage left, for each run. */
export function ResidueChart({ card }: { card: Scorecard }) {
  const rate = (stage: Stage): number => copiesOf(stage) / stage.runs;
  const most = Math.max(1, ...card.stages.map(rate));
  return (
    <ul className="bars" aria-label="Residue by stage">
      {card.stages.map((stage) => (
        <li key={stage.stage} className={toneOf(stage)}>
          <span>{STAGE_NAMES[stage.stage] ?? words(stage.stage)}</span>
          <i>
            <i style={{ width: `${(100 * rate(stage)) / most}%` }} />
          </i>
          <small>{residueOf(stage)}</small>
        </li>
      ))}
    </ul>
  );
}

interface HistoryProps {
  cards: Scorecard[];
  selected: number;
  onSelect: (index: number) => void;
}

/** A column for each validation, and in it a bar for each stage. */
export function HistoryChart({ cards, selected, onSelect }: HistoryProps) {
  const most = Math.max(
    1,
    ...cards.flatMap((card) => card.stages.map((stage) => copiesOf(stage) / stage.runs)),
  );
  return (
    <div className="columns" role="group" aria-label="Validations, oldest first">
      {cards.map((card, i) => {
        const name = `${date(card.validated_at)}: ${card.gate}`;
        return (
          <button
            key={i}
            type="button"
            aria-pressed={i === selected}
            aria-label={name}
            title={name}
            onClick={() => onSelect(i)}
          >
            <span>
              {card.stages.map((stage) => (
                <i
                  key={stage.stage}
                  className={toneOf(stage)}
                  style={{ height: `${(100 * copiesOf(stage)) / stage.runs / most}%` }}
                />
              ))}
            </span>
            <small className={card.gate === "passed" ? "good" : "bad"}>{card.gate}</small>
          </button>
        );
      })}
    </div>
  );
}
