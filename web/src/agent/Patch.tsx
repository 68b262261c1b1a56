import { useMemo, useState } from "react";
import { count, number, sentence, visible } from "../lib/format";
import { Button, Notice } from "../ui/basics";

const LINES_AT_ONCE = 1000;

export interface Diff {
  patch: string;
  files: string[];
  warnings: string[];
}

interface Line {
  text: string;
  kind: "head" | "hunk" | "added" | "removed" | "kept";
}

/** A line's place decides: in a hunk, "--- x" is a line that was removed. */
function linesOf(patch: string): Line[] {
  let left = 0;
  return patch
    .replace(/\n$/, "")
    .split("\n")
    .map((text) => {
      const hunk = left <= 0 && /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(text);
      if (hunk) left = Number(hunk[1] ?? 1) + Number(hunk[2] ?? 1);
      if (hunk || text.startsWith("\\")) return { text, kind: "hunk" };
      if (left <= 0) return { text, kind: "head" };
      const kind = text.startsWith("+") ? "added" : text.startsWith("-") ? "removed" : "kept";
      left -= kind === "kept" ? 2 : 1;
      return { text, kind };
    });
}

export function Patch({ diff }: { diff: Diff }) {
  const lines = useMemo(() => linesOf(diff.patch), [diff]);
  const [shown, setShown] = useState(LINES_AT_ONCE);
  const having = (kind: Line["kind"]): string =>
    number(lines.filter((line) => line.kind === kind).length);
  if (!diff.patch) return <small>It changed nothing.</small>;
  return (
    <>
      {diff.warnings.map((warning, i) => (
        <Notice key={i} tone="warn">
          {sentence(visible(warning))}
        </Notice>
      ))}
      <small>
        {count(diff.files.length, "file")}; lines: {having("added")} added, {having("removed")}{" "}
        removed. Nothing is applied to your project until you apply it.
      </small>
      <pre className="patch" tabIndex={0}>
        <code>
          {lines.slice(0, shown).map(({ text, kind }, i) => (
            <span key={i} className={kind}>
              {visible(text)}
              {"\n"}
            </span>
          ))}
        </code>
      </pre>
      {lines.length > shown && (
        <Button onClick={() => setShown(2 * shown)}>
          Show more ({count(lines.length - shown, "line")})
        </Button>
      )}
    </>
  );
}
