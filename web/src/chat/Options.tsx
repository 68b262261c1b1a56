import { isUsable, KEEPING_TIMES } from "../kept/lifecycle";
import { number, visible } from "../lib/format";
import { corpora } from "../lib/load";
import { useWhole } from "../lib/store";
import { Button, Failure, Section } from "../ui/basics";
import { Dialog } from "../ui/Dialog";
import { Check, Field, Input, Select, Switch, TextArea } from "../ui/fields";
import { chooseCorpus } from "./actions";
import { manualProblem, MODE_PROMISES, UNLIMITED } from "./plan";
import type { Plan } from "./plan";
import { chat, choose, isUnderWay } from "./state";

const TEMPLATES = ["auto", "generic", "chatml", "llama3-instruct", "gemma", "mistral-v7", "phi3"];

function Privacy({ plan }: { plan: Plan }) {
  const state = useWhole(chat);
  const isFixed = isUnderWay(state);
  const { mode, persistent } = plan.order;
  return (
    <Section title="Privacy">
      <Switch
        label="Mode"
        options={{ secure: "Secure", standard: "Standard" }}
        value={mode}
        disabled={isFixed}
        onChange={(chosen) => choose({ mode: chosen })}
      />
      <small>
        {MODE_PROMISES[mode]} {isFixed && "End this chat to change it."}
      </small>
      <Check
        label="Keep the transcript"
        hint="Encrypted, to read and resume under Sessions. It needs standard mode."
        checked={persistent}
        disabled={isFixed || mode !== "standard"}
        onChange={(checked) => choose({ persistent: checked })}
      />
      {persistent && !state.resumeId && (
        <Field label="Keep it">
          <Select
            value={state.choices.retainMinutes}
            disabled={isFixed}
            onChange={(event) => choose({ retainMinutes: Number(event.target.value) })}
          >
            <option value={0}>Until it is cleaned up</option>
            {KEEPING_TIMES.map(([minutes, name]) => (
              <option key={minutes} value={minutes}>
                For {name}
              </option>
            ))}
          </Select>
        </Field>
      )}
    </Section>
  );
}

function Material() {
  const { choices, attachment, phase, system } = useWhole(chat);
  const stored = useWhole(corpora).data?.corpora.filter(
    (corpus) => isUsable(corpus.lifecycle) || corpus.corpus_id === choices.corpusId,
  );
  return (
    <Section title="What the model is given">
      <Field label="Corpus">
        <Select
          value={attachment?.corpusId ?? choices.corpusId}
          disabled={phase !== "idle"}
          onChange={(event) => chooseCorpus(event.target.value)}
        >
          <option value="">None</option>
          {stored?.map((corpus) => (
            <option key={corpus.corpus_id} value={corpus.corpus_id}>
              {visible(corpus.name ?? "Cleaned up")}
            </option>
          ))}
        </Select>
      </Field>
      <Field label="System prompt">
        <TextArea
          rows={2}
          placeholder="The model's own"
          value={system}
          onChange={(event) => chat.set({ system: event.target.value })}
        />
      </Field>
    </Section>
  );
}

function Context({ plan: { model } }: { plan: Plan }) {
  const { choices } = useWhole(chat);
  const usual = (limit: number | undefined, none: string): string =>
    limit && limit < UNLIMITED ? number(limit) : none;
  const budget = usual(model?.chat_context_token_budget, "the window");
  const turns = usual(model?.chat_context_turn_limit, "none");
  return (
    <Section title="Template and context">
      <Switch
        label="Template and context"
        options={{ defaults: "The model's defaults", manual: "Manual" }}
        value={choices.isManual ? "manual" : "defaults"}
        onChange={(chosen) => choose({ isManual: chosen === "manual" })}
      />
      {choices.isManual ? (
        <div className="fields">
          <Field label="Template">
            <Select
              value={choices.template}
              onChange={(event) => choose({ template: event.target.value })}
            >
              {TEMPLATES.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </Select>
          </Field>
          <Field label="Token budget">
            <Input
              inputMode="numeric"
              placeholder={budget}
              value={choices.budget}
              onChange={(event) => choose({ budget: event.target.value })}
            />
          </Field>
          <Field label="Turn limit">
            <Input
              inputMode="numeric"
              placeholder={turns}
              value={choices.turnLimit}
              onChange={(event) => choose({ turnLimit: event.target.value })}
            />
          </Field>
        </div>
      ) : (
        <small>
          Template: {model?.chat_template ?? "auto"}. Token budget: {budget}. Turn limit: {turns}.
        </small>
      )}
      <Failure error={manualProblem(choices)} />
    </Section>
  );
}

export function Options({ plan, onClose }: { plan: Plan; onClose: () => void }) {
  return (
    <Dialog title="Chat options" onClose={onClose}>
      <div className="stack loose">
        <Privacy plan={plan} />
        <Material />
        <Context plan={plan} />
        <div className="row end">
          <Button kind="primary" onClick={onClose}>
            Done
          </Button>
        </div>
      </div>
    </Dialog>
  );
}
