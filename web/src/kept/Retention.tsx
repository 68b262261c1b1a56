/** How long something is kept, and ending it. Sessions, corpora and tasks share this. */
import { Clock, ReceiptText, RefreshCw, Trash2 } from "lucide-react";
import { useState } from "react";
import { post } from "../api/http";
import type { Stored } from "../api/types";
import { count, sentence } from "../lib/format";
import { useAction } from "../lib/load";
import { Receipt } from "../report/Receipt";
import { Button, Facts, Failure, Notice, Section } from "../ui/basics";
import { Dialog } from "../ui/Dialog";
import { Check, Field, Form, Input, Select } from "../ui/fields";
import { isDestroyed, isUsable, keptText } from "./lifecycle";

const FOLDERS = { session: "sessions", corpus: "corpora", task: "agent/tasks" };
const UNITS = { minutes: 1, hours: 60, days: 24 * 60 };

const LONGEST_MINUTES = 36500 * UNITS.days;

interface Outcome {
  message: string;
  quoting_sessions?: string[];
  quoting_sessions_destroyed?: boolean;
}

interface ChangeProps {
  kind: keyof typeof FOLDERS;
  change: (verb: string, body: object) => Promise<void>;
  onClose: () => void;
}

function KeepDialog({ kind, change, onClose }: ChangeProps) {
  const [policy, setPolicy] = useState("retain_for_duration");
  const [amount, setAmount] = useState("7");
  const [unit, setUnit] = useState(UNITS.days);
  const action = useAction();
  const isTimed = policy === "retain_for_duration";
  const body = {
    retention_policy: policy,
    retain_for_minutes: isTimed ? Number(amount) * unit : null,
  };
  return (
    <Dialog title={`How long to keep this ${kind}`} onClose={onClose}>
      <Form className="stack" onSubmit={() => action.run(() => change("retention", body))}>
        <Field label="Keep it">
          <Select value={policy} onChange={(event) => setPolicy(event.target.value)}>
            <option value="retain_for_duration">For a time, from now</option>
            <option value="retain_until_manual_cleanup">Until it is cleaned up</option>
            <option value="ephemeral_immediate">Only while it is in use</option>
          </Select>
        </Field>
        {isTimed && (
          <div className="fields">
            <Field label="Amount">
              <Input
                type="number"
                required
                min={1}
                max={LONGEST_MINUTES / unit}
                value={amount}
                onChange={(event) => setAmount(event.target.value)}
              />
            </Field>
            <Field label="Unit">
              <Select value={unit} onChange={(event) => setUnit(Number(event.target.value))}>
                {Object.entries(UNITS).map(([name, minutes]) => (
                  <option key={name} value={minutes}>
                    {name}
                  </option>
                ))}
              </Select>
            </Field>
          </div>
        )}
        {policy === "ephemeral_immediate" && (
          <Notice tone="warn">If it is not in use now, this destroys it at once.</Notice>
        )}
        <Failure error={action.error} />
        <div className="row end">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" kind="primary">
            Save
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

function DestroyDialog({ kind, change, onClose }: ChangeProps) {
  const [withSessions, setWithSessions] = useState(false);
  const action = useAction();
  const body = withSessions ? { with_sessions: true } : {};
  return (
    <Dialog title={`Destroy this ${kind}?`} onClose={onClose}>
      <p>
        Its key and its ciphertext are overwritten{kind !== "task" && ", and chats that use it end"}
        . This cannot be undone. You get a signed receipt.
      </p>
      {kind === "corpus" && (
        <Check
          label="Also destroy the retained sessions that answered from it"
          checked={withSessions}
          onChange={setWithSessions}
        />
      )}
      <Failure error={action.error} />
      <div className="row end">
        <Button onClick={onClose}>Cancel</Button>
        <Button
          kind="danger"
          icon={Trash2}
          onClick={() => action.run(() => change("cleanup", body))}
        >
          Destroy
        </Button>
      </div>
    </Dialog>
  );
}

function Told({ outcome }: { outcome: Outcome }) {
  const quoting = outcome.quoting_sessions?.length ?? 0;
  const remain = quoting > 0 && !outcome.quoting_sessions_destroyed;
  return (
    <Notice tone={remain ? "warn" : "good"}>
      {sentence(outcome.message)}{" "}
      {quoting > 0 &&
        `${count(quoting, "retained session")} answered from it: ${remain ? "see Sessions" : "destroyed too"}.`}
    </Notice>
  );
}

interface RetentionProps {
  kind: keyof typeof FOLDERS;
  id: string;
  item: Stored;
  reload: () => Promise<void>;
}

export function Retention({ kind, id, item, reload }: RetentionProps) {
  const [dialog, setDialog] = useState<"keep" | "destroy" | "receipt">();
  const [outcome, setOutcome] = useState<Outcome>();
  const action = useAction();
  const { lifecycle } = item;
  const isGone = isDestroyed(lifecycle);
  const onClose = (): void => setDialog(undefined);
  const change = async (verb: string, body: object): Promise<void> => {
    setOutcome(undefined);
    setOutcome(
      await post<Outcome>(`/api/${FOLDERS[kind]}/${id}/${verb}`, body).finally(() => void reload()),
    );
    onClose();
  };
  return (
    <Section title="Retention">
      <Facts
        rows={{
          Kept: keptText(lifecycle),
          Note: lifecycle.state_note && sentence(lifecycle.state_note),
          Ciphertext: !isGone && item.workspace && <code>{item.workspace}</code>,
          "Report file": item.report_path && <code>{item.report_path}</code>,
        }}
      />
      <div className="row">
        {isGone && (
          <Button icon={ReceiptText} onClick={() => setDialog("receipt")}>
            Receipt
          </Button>
        )}
        {isUsable(lifecycle) && (
          <Button icon={Clock} onClick={() => setDialog("keep")}>
            Change retention
          </Button>
        )}
        {kind !== "task" && (
          <Button
            icon={RefreshCw}
            title="Finish any cleanup that is due or was interrupted"
            onClick={() => action.run(() => change("reconcile", {}))}
          >
            Reconcile
          </Button>
        )}
        {!isGone && (
          <Button kind="danger" icon={Trash2} onClick={() => setDialog("destroy")}>
            Clean up
          </Button>
        )}
      </div>
      {outcome && <Told outcome={outcome} />}
      <Failure error={action.error} />
      {dialog === "keep" && <KeepDialog kind={kind} change={change} onClose={onClose} />}
      {dialog === "destroy" && <DestroyDialog kind={kind} change={change} onClose={onClose} />}
      {dialog === "receipt" && (
        <Dialog isWide title={`The ${kind} was destroyed`} onClose={onClose}>
          <Receipt id={id} />
        </Dialog>
      )}
    </Section>
  );
}
