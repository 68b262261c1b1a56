import { Download, ScrollText, ShieldCheck } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { get, post } from "../api/http";
import { download } from "../lib/download";
import { count, number } from "../lib/format";
import { useAction, useLoad, usePolling } from "../lib/load";
import { place } from "../lib/navigation";
import { Await, Button, Empty, Facts, Failure, More, Plain, Section } from "../ui/basics";
import { Field, Form, Input, Select, TextArea } from "../ui/fields";
import { Page, Sheet } from "../ui/Page";
import { Proof } from "./Proof";
import type { Check } from "./Proof";
import { TYPE_NAMES } from "./record";
import { MOST_ROWS, Records } from "./Records";
import type { Filter, RecordPage } from "./Records";

interface Ledger {
  records: number;
  checkpoint_size: number;
  checkpoint: string | null;
  public_key: string | null;
  has_checkpoint_hook: boolean;
}

function Checkpoint({ ledger }: { ledger: Ledger }) {
  const { checkpoint, public_key: key, checkpoint_size: signed } = ledger;
  if (!checkpoint) return <small>Nothing is signed yet.</small>;
  return (
    <>
      <Facts
        rows={{
          Latest: `Signs ${number(signed)} of ${count(ledger.records, "record")}`,
          "Public key": <code>{key}</code>,
          Copies: ledger.has_checkpoint_hook
            ? "Each one goes to the checkpoint_hook of the config file."
            : "Only the latest is kept here. Keep one elsewhere, and it will expose a later rollback.",
        }}
      />
      <div className="row">
        <Button icon={Download} onClick={() => download(`checkpoint-${signed}.txt`, checkpoint)}>
          Download the checkpoint
        </Button>
        {key && (
          <Button icon={Download} onClick={() => download("key.txt", `${key}\n`)}>
            Download the key
          </Button>
        )}
      </div>
      <More title="The signed note">
        <Plain>{checkpoint}</Plain>
      </More>
    </>
  );
}

function Listing({ ledger, bad }: { ledger: Ledger; bad?: number | null }) {
  const [filter, setFilter] = useState<Filter>({ id: place.state.wanted ?? undefined });
  const [typed, setTyped] = useState(filter.id ?? "");
  const counted = useLoad<RecordPage>("/api/ledger/records", { ...filter, limit: 0 });
  const { reload } = counted;
  useEffect(() => void reload(), [reload, ledger.records]);
  const apply = (type: string | undefined): void =>
    setFilter({ type, id: typed.trim() || undefined });
  const filters = (
    <Form className="row" onSubmit={() => apply(filter.type)}>
      <Input
        aria-label="Session or corpus id"
        placeholder="Id, then Enter"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      <Select
        aria-label="Type of record"
        value={filter.type ?? ""}
        onChange={(event) => apply(event.target.value || undefined)}
      >
        <option value="">Every type</option>
        {Object.entries(TYPE_NAMES).map(([type, name]) => (
          <option key={type} value={type}>
            {name}
          </option>
        ))}
      </Select>
    </Form>
  );
  return (
    <Section title="Records" actions={filters}>
      <Await from={counted}>
        {({ total }) => (
          <>
            {total > 0 && (
              <Records
                key={JSON.stringify([filter, bad])}
                filter={filter}
                total={total}
                signed={ledger.checkpoint_size}
                bad={bad}
              />
            )}
            <small>
              {count(total, "record")}
              {total > MOST_ROWS && `, of which the latest ${number(MOST_ROWS)} are listed`}.
              Listing them checks nothing.
            </small>
          </>
        )}
      </Await>
    </Section>
  );
}

interface Trust {
  key: string;
  checkpoint: string;
}

function Elsewhere({ trust, onChange }: { trust: Trust; onChange: (trust: Trust) => void }) {
  return (
    <More title="Verify against a key or a checkpoint that you kept">
      <Field label="Your copy of the public key">
        <Input
          value={trust.key}
          onChange={(event) => onChange({ ...trust, key: event.target.value })}
        />
      </Field>
      <Field label="An earlier checkpoint">
        <TextArea
          rows={5}
          value={trust.checkpoint}
          onChange={(event) => onChange({ ...trust, checkpoint: event.target.value })}
        />
      </Field>
      <small>
        This server does the checking. To trust less, check a copy elsewhere with{" "}
        <code>tacet log verify</code>.
      </small>
    </More>
  );
}

function checkAgainst(trust: Trust): Promise<Check> {
  const given = Object.entries<string>({ ...trust }).filter(([, text]) => text.trim());
  return given.length
    ? post("/api/ledger/verify", Object.fromEntries(given))
    : get("/api/context/verify");
}

export function LedgerView() {
  const [trust, setTrust] = useState<Trust>({ key: "", checkpoint: "" });
  const loaded = useLoad<Ledger>("/api/ledger");
  const [check, setCheck] = useState<Check>();
  const action = useAction();
  usePolling(loaded.reload, 3);
  const outcome = useRef<HTMLDivElement>(null);
  useEffect(() => void outcome.current?.closest(".sheet")?.scrollTo(0, 0), [check, action.error]);
  const verify = async (): Promise<void> => {
    setCheck(undefined);
    setCheck(await checkAgainst(trust));
  };
  const isEmpty = loaded.data?.records === 0 && !loaded.data.checkpoint;
  const button = !isEmpty && (
    <Button
      kind="primary"
      icon={ShieldCheck}
      aria-busy={action.isBusy}
      onClick={() => action.run(verify)}
    >
      Verify
    </Button>
  );
  return (
    <Page
      title="Ledger"
      about="A signed, hash-chained record of what happened. It holds no content."
      actions={button}
    >
      {isEmpty ? (
        <Empty icon={ScrollText} title="The ledger is empty">
          <p>Its first record is written when a chat starts.</p>
        </Empty>
      ) : (
        <Sheet>
          <div ref={outcome} className="stack">
            {action.isBusy && <p className="waiting">Recomputing every hash</p>}
            <Failure error={action.error} />
            {check && <Proof check={check} />}
            <Elsewhere trust={trust} onChange={setTrust} />
          </div>
          <Await from={loaded}>
            {(ledger) => (
              <>
                <Listing ledger={ledger} bad={check?.first_bad_record} />
                <Section title="Checkpoint">
                  <Checkpoint ledger={ledger} />
                </Section>
              </>
            )}
          </Await>
        </Sheet>
      )}
    </Page>
  );
}
