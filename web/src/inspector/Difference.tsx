import { useEffect, useState } from "react";
import { count, number } from "../lib/format";
import { useLoad } from "../lib/load";
import { Await, Section, Table } from "../ui/basics";
import { Input } from "../ui/fields";
import type { Call } from "./call";

const MOST_RUNS = 100;
const SETTLE_MS = 120;
const SIGNS = { kept: " ", added: "+", removed: "−" };

interface Block {
  change: keyof typeof SIGNS;
  index: number;
  role: string;
  kind: string;
  hash: string;
}

interface Diff {
  token_change: number;
  common_prefix: number;
  blocks: Block[];
}

/** Blocks that were kept, and follow each other, take one row. */
function runsOf(blocks: Block[]): Block[][] {
  const runs: Block[][] = [];
  for (const block of blocks) {
    const run = runs.at(-1);
    if (block.change === "kept" && run?.[0]?.change === "kept") run.push(block);
    else runs.push([block]);
  }
  return runs;
}

function Run({ blocks: [first, ...rest] }: { blocks: Block[] }) {
  if (!first) return null;
  const place = first.index + 1;
  return (
    <tr className={first.change}>
      <td className="figure">
        {SIGNS[first.change]} {first.change}
      </td>
      <td className="figure">{rest.length ? `${place} to ${place + rest.length}` : place}</td>
      <td>{rest.length ? count(rest.length + 1, "block") : `${first.role}, ${first.kind}`}</td>
      <td className="figure muted">{!rest.length && first.hash.slice(0, 12)}</td>
    </tr>
  );
}

function Changes({ diff }: { diff: Diff }) {
  const runs = runsOf(diff.blocks);
  const having = (change: string): string =>
    number(diff.blocks.filter((block) => block.change === change).length);
  return (
    <>
      <p>
        Blocks: {having("kept")} kept, {having("added")} added, {having("removed")} removed. That is{" "}
        {count(Math.abs(diff.token_change), "token")} {diff.token_change < 0 ? "fewer" : "more"}.
      </p>
      <Table head={["Change", "Block", "What", "Keyed hash"]}>
        {runs.slice(0, MOST_RUNS).map((blocks, i) => (
          <Run key={i} blocks={blocks} />
        ))}
      </Table>
      {runs.length > MOST_RUNS && (
        <small>
          These are the first {MOST_RUNS} rows. <code>tacet context diff</code> prints them all.
        </small>
      )}
    </>
  );
}

/** It waits until the turns have stopped changing, as they do while the slider moves. */
function Settled({ from, to }: { from: string; to: string }) {
  const [pair, setPair] = useState({ from, to });
  useEffect(() => {
    const timer = setTimeout(() => setPair({ from, to }), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [from, to]);
  const loaded = useLoad<Diff>("/api/context/diff", pair);
  const isStale = pair.from !== from || pair.to !== to;
  return (
    <Await from={isStale ? { reload: loaded.reload } : loaded}>
      {(diff) => <Changes diff={diff} />}
    </Await>
  );
}

export function Difference({ calls, selected }: { calls: Call[]; selected: number }) {
  const [typed, setTyped] = useState("");
  const from = calls[(typed ? Number(typed) : selected) - 1];
  const to = calls[selected];
  const other = (
    <label className="row unbroken">
      <small>Against turn</small>
      <Input
        type="number"
        min={1}
        max={calls.length}
        placeholder={selected ? String(selected) : ""}
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
    </label>
  );
  return (
    <Section title="What changed" actions={calls.length > 1 && other}>
      {from && to ? (
        <Settled from={from.snapshot_id} to={to.snapshot_id} />
      ) : (
        <small>{typed ? "There is no such turn." : "This is the first turn."}</small>
      )}
    </Section>
  );
}
