import { useCallback, useEffect, useRef, useState } from "react";
import { messageOf, post } from "../api/http";
import { date, moment, number, shortId } from "../lib/format";
import { FetchedReportDialog } from "../report/ReportDialog";
import { Badge, Button, Facts, Failure, RawJson } from "../ui/basics";
import { Dialog } from "../ui/Dialog";
import { List } from "../ui/List";
import { detailsOf, subjectOf, typeName } from "./record";
import type { LedgerRecord } from "./record";

const PAGE = 100;
const PAGES_KEPT = 50;
const SETTLE_MS = 30;
/** A browser cannot make a list much taller than this. */
export const MOST_ROWS = 400_000;

export interface Filter {
  type?: string;
  id?: string;
}

export interface RecordPage {
  total: number;
  records: LedgerRecord[];
}

/** Fetches the pages that are in view, once the list has been still for a moment. */
function usePages(filter: Filter, total: number) {
  const [pages, setPages] = useState(new Map<number, LedgerRecord[]>());
  const [error, setError] = useState<string>();
  const asked = useRef(new Set<string>());
  const [range, setRange] = useState([0, 0]);
  const onShow = useCallback(
    (first: number, last: number) =>
      setRange([Math.floor((total - 1 - last) / PAGE), Math.floor((total - 1 - first) / PAGE)]),
    [total],
  );
  const [from = 0, to = 0] = range;
  useEffect(() => {
    const fetchPage = async (page: number): Promise<void> => {
      const key = `${page} ${Math.min(total, (page + 1) * PAGE)}`;
      if (asked.current.has(key)) return;
      asked.current.add(key);
      const { records } = await post<RecordPage>("/api/ledger/records", {
        ...filter,
        offset: page * PAGE,
        limit: PAGE,
      });
      const isFull = asked.current.size > PAGES_KEPT;
      if (isFull) asked.current = new Set([key]);
      setPages((old) =>
        new Map(isFull ? [...old].filter(([n]) => Math.abs(n - page) < 2) : old).set(page, records),
      );
    };
    const timer = setTimeout(() => {
      for (let page = from; page <= to; page++)
        fetchPage(page).catch((cause: unknown) => setError(messageOf(cause)));
    }, SETTLE_MS);
    return () => clearTimeout(timer);
  }, [filter, total, from, to]);
  const at = (row: number): LedgerRecord | undefined => {
    const offset = total - 1 - row;
    return pages.get(Math.floor(offset / PAGE))?.[offset % PAGE];
  };
  return { at, onShow, error };
}

function RecordDialog({ record, onClose }: { record: LedgerRecord; onClose: () => void }) {
  const [showsReport, setShowsReport] = useState(false);
  const subject = subjectOf(record);
  return (
    <Dialog isWide title={`Record ${number(record.seq)}: ${typeName(record)}`} onClose={onClose}>
      <Facts
        rows={{
          Time: record.time_ms && `${date(record.time_ms)}, by the operator's clock`,
          About: subject && <code>{subject}</code>,
          Details: detailsOf(record),
          "Chain hash": record.chain_hash && <code>{record.chain_hash}</code>,
          Follows: record.prev_hash && <code>{record.prev_hash}</code>,
        }}
      />
      {record.report && record.session && (
        <div className="row">
          <Button onClick={() => setShowsReport(true)}>Open the report</Button>
        </div>
      )}
      <RawJson value={record} />
      {showsReport && record.session && (
        <FetchedReportDialog id={record.session} onClose={() => setShowsReport(false)} />
      )}
    </Dialog>
  );
}

interface RecordsProps {
  filter: Filter;
  total: number;
  signed: number;
  /** The first that a check found bad. */
  bad?: number | null;
}

/** Newest first. */
export function Records({ filter, total, signed, bad }: RecordsProps) {
  const { at, onShow, error } = usePages(filter, total);
  const [opened, setOpened] = useState<LedgerRecord>();
  const row = (index: number) => {
    const record = at(index);
    if (!record) return <div className="line muted">…</div>;
    return (
      <div className="line record">
        <code>{record.seq}</code>
        <time>{record.time_ms && moment(record.time_ms)}</time>
        <code className="subject">{shortId(subjectOf(record) ?? "")}</code>
        <strong>{typeName(record)}</strong>
        <span className="grows muted">{detailsOf(record)}</span>
        {record.seq === bad && <Badge tone="bad">bad</Badge>}
        {record.seq > signed && <Badge tone="warn">unsigned</Badge>}
      </div>
    );
  };
  return (
    <>
      <Failure error={error} />
      <div className="boxed tall">
        <List
          label="Records"
          count={Math.min(total, MOST_ROWS)}
          rowHeight={36}
          row={row}
          onShow={onShow}
          onOpen={(index) => setOpened(at(index))}
        />
      </div>
      {opened && <RecordDialog record={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}
