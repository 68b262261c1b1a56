import { count, number, sentence } from "../lib/format";
import { Finding } from "../report/verdict";
import { Facts, RawJson } from "../ui/basics";

export interface Check {
  valid: boolean;
  error: string | null;
  first_bad_record: number | null;
  records: number;
  signed_records?: number;
  witnessed_records?: number;
  unsigned_tail?: number;
  torn_bytes?: number;
  key_pinned?: boolean;
}

function Points({ list }: { list: (string | false | 0 | undefined)[] }) {
  return (
    <ul className="points">
      {list.filter(Boolean).map((text) => (
        <li key={String(text)}>{text}</li>
      ))}
    </ul>
  );
}

function Proved({ check }: { check: Check }) {
  const {
    records,
    signed_records: signed,
    witnessed_records: witnessed,
    unsigned_tail: tail,
  } = check;
  const proved = [
    `Every hash of ${count(records, "record")} was recomputed, and each follows the one before.`,
    signed &&
      `They are signed up to record ${number(signed)}${check.key_pinned ? ", by the key that you gave" : ""}.`,
    witnessed && `Up to record ${number(witnessed)}, they are as they were at your checkpoint.`,
  ];
  const unproved = [
    tail && `Who wrote the last ${count(tail, "record")}: no checkpoint signs them yet.`,
    check.torn_bytes && "The last line, which is unfinished.",
    !check.key_pinned && "Whose key signed them: it came with the ledger.",
    witnessed
      ? "That nothing after your checkpoint was removed."
      : "That nothing was cut off or rewritten. Only an earlier checkpoint, kept elsewhere, shows that.",
    "That every event was recorded, and that the operator's clock was right. No check proves those.",
  ];
  return (
    <Facts rows={{ Proved: <Points list={proved} />, "Not proved": <Points list={unproved} /> }} />
  );
}

export function Proof({ check }: { check: Check }) {
  const passed = check.witnessed_records
    ? "The ledger matches your checkpoint"
    : check.key_pinned
      ? "The ledger is signed by your key"
      : "The ledger is consistent with itself";
  const bad = check.first_bad_record;
  return (
    <Finding
      tone={check.valid ? "good" : "bad"}
      title={check.valid ? passed : "The ledger failed its check"}
    >
      {check.valid ? (
        <Proved check={check} />
      ) : (
        <>
          <p>{sentence(check.error ?? "")}</p>
          <p>
            {bad ? `Nothing is proved from record ${number(bad)} on.` : "Nothing is proved."}{" "}
            Compare it with a backup.
          </p>
        </>
      )}
      <RawJson value={check} />
    </Finding>
  );
}
