import type { Operation } from "../api/types";
import { sentence, words } from "../lib/format";
import { TONE_ICONS } from "../ui/basics";
import type { Tone } from "../ui/basics";

const TONES: Record<string, Tone> = { successful: "good", failed: "bad" };

export function Operations({ list }: { list: Operation[] }) {
  return (
    <ul className="operations">
      {list.map(({ operation, status, details }, i) => {
        const tone = TONES[status] ?? "warn";
        const Icon = TONE_ICONS[tone];
        return (
          <li key={i} className={tone}>
            <Icon role="img" aria-label={words(status)} />
            <span>
              {words(operation)}
              <small>{sentence(details)}</small>
            </span>
          </li>
        );
      })}
    </ul>
  );
}
