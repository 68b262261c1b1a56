import { FlaskConical } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { work } from "../api/http";
import type { Step } from "../api/http";
import { count, date, number, sentence, words } from "../lib/format";
import { models, useAction, useLoad } from "../lib/load";
import { useWhole } from "../lib/store";
import { Finding } from "../report/verdict";
import { Await, Button, Failure, Progress, RawJson, Section } from "../ui/basics";
import { Field, Form, Select } from "../ui/fields";
import { HistoryChart, ResidueChart } from "./Charts";
import type { Trials } from "./scorecard";

function Results({ trials }: { trials: Trials }) {
  const { scorecards: cards, history } = trials;
  const [index, setIndex] = useState(cards.length - 1);
  const card = cards[index];
  if (!card || !history)
    return <small>No validation has run with this model on this machine.</small>;
  return (
    <div className="stack loose">
      <Finding tone={card.gate === "passed" ? "good" : "bad"} title={`The gate ${card.gate}`}>
        <p>{[...card.gate_reasons.map(sentence), card.recommendation].join(" ")}</p>
        <small>{date(card.validated_at)}</small>
      </Finding>
      <Section title="Residue by stage">
        <ResidueChart card={card} />
      </Section>
      <Section title="History">
        <HistoryChart cards={cards} selected={index} onSelect={setIndex} />
        <small>
          {count(history.runs, "validation")}, of which {number(history.gates_failed)} failed.
          Trend: {words(history.trend).toLowerCase()}. Each bar is a stage, in the order above.
        </small>
        <RawJson value={card} />
      </Section>
    </div>
  );
}

export function Validation() {
  const list = useWhole(models).data;
  const runnable = list?.models.filter((model) => model.selectable) ?? [];
  const loaded = useLoad<{ models: Trials[] }>("/api/validations");
  const [chosen, setChosen] = useState("");
  const [rounds, setRounds] = useState(3);
  const [step, setStep] = useState<Step>({ label: "Validating", done: 0, total: 0 });
  const stopper = useRef<AbortController>(null);
  const action = useAction();
  useEffect(() => () => stopper.current?.abort(), []);
  const id = chosen || (runnable.find((model) => model.default_selected) ?? runnable[0])?.id;
  const run = async (): Promise<void> => {
    stopper.current = new AbortController();
    await work(
      "/api/validations/stream",
      { model_id: id, rounds },
      setStep,
      stopper.current.signal,
    );
    await loaded.reload();
  };
  return (
    <Section title="Validation">
      <small>
        Sends random canaries through real sessions, and counts what each kind of cleanup leaves in
        memory. It needs the server to itself, and stops if you leave this view.
      </small>
      <Form className="fields" onSubmit={() => action.run(run)}>
        <Field label="Model">
          <Select
            value={id}
            disabled={action.isBusy}
            onChange={(event) => setChosen(event.target.value)}
          >
            {!id && <option>No model can start</option>}
            {runnable.map((model) => (
              <option key={model.id} value={model.id}>
                {model.name}
              </option>
            ))}
          </Select>
        </Field>
        <Field label="Rounds">
          <Select
            value={rounds}
            disabled={action.isBusy}
            onChange={(event) => setRounds(Number(event.target.value))}
          >
            {[1, 3, 10].map((n) => (
              <option key={n}>{n}</option>
            ))}
          </Select>
        </Field>
        <Button type="submit" kind="primary" icon={FlaskConical} disabled={!id}>
          Run a validation
        </Button>
      </Form>
      {action.isBusy && (
        <Progress
          step={step}
          action={<Button onClick={() => stopper.current?.abort()}>Stop</Button>}
        />
      )}
      <Failure error={action.error} />
      <Await from={loaded}>
        {(data) => {
          const trials = data.models.find((each) => each.model_id === id);
          if (trials?.problem) return <Failure error={trials.problem} />;
          return (
            trials && (
              <Results key={`${id} ${trials.scorecards.at(-1)?.validated_at}`} trials={trials} />
            )
          );
        }}
      </Await>
    </Section>
  );
}
