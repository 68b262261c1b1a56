import {
  ArrowUp,
  FileText,
  Library,
  Paperclip,
  Plus,
  SlidersHorizontal,
  Square,
  X,
} from "lucide-react";
import { useEffect, useLayoutEffect, useRef } from "react";
import type { KeyboardEvent, RefObject } from "react";
import { isUsable } from "../kept/lifecycle";
import { fileName, visible } from "../lib/format";
import { corpora, models, reloadSetup } from "../lib/load";
import { go } from "../lib/navigation";
import { useWhole } from "../lib/store";
import { loadMarkdown } from "../markdown/Prose";
import { Button, Failure, Notice, Progress } from "../ui/basics";
import { Form, Select, Switch, TextArea } from "../ui/fields";
import { FileInput } from "../ui/files";
import { Menu } from "../ui/Menu";
import { attach, chooseCorpus, removeFile, send, stop } from "./actions";
import type { Obstacle, Plan } from "./plan";
import { chat, choose, isUnderWay } from "./state";

const CORPORA_IN_MENU = 6;

function Blocked({ obstacle, onOptions }: { obstacle: Obstacle; onOptions: () => void }) {
  const remedy = {
    reload: <Button onClick={() => void reloadSetup()}>Check again</Button>,
    detach: <Button onClick={() => chooseCorpus("")}>Detach it</Button>,
    options: <Button onClick={onOptions}>Open the options</Button>,
  }[obstacle.remedy];
  return (
    <Notice tone="bad" action={remedy}>
      {obstacle.text}
    </Notice>
  );
}

function Documents({ plan: { corpus } }: { plan: Plan }) {
  const { attachment, phase } = useWhole(chat);
  const items = attachment
    ? attachment.files.map((file) => ({
        name: fileName(file.name),
        Icon: FileText,
        remove: () => removeFile(file),
      }))
    : corpus?.name && [
        { name: visible(corpus.name), Icon: Library, remove: () => chooseCorpus("") },
      ];
  return (
    items && (
      <div className="row documents">
        {items.map(({ name, Icon, remove }, i) => (
          <span key={i} className="chip">
            <Icon />
            <span>{name}</span>
            <Button
              kind="quiet"
              className="small"
              icon={X}
              label={`Remove ${name}`}
              disabled={phase !== "idle"}
              onClick={remove}
            />
          </span>
        ))}
      </div>
    )
  );
}

function AddMenu() {
  const chooser = useRef<HTMLInputElement>(null);
  const { phase, attachment } = useWhole(chat);
  const usable = (useWhole(corpora).data?.corpora ?? []).filter(
    (corpus) => isUsable(corpus.lifecycle) && corpus.corpus_id !== attachment?.corpusId,
  );
  const items = [
    { label: "Attach files", icon: Paperclip, act: () => chooser.current?.click() },
    ...usable.slice(0, CORPORA_IN_MENU).map((corpus) => ({
      label: `Ask ${visible(corpus.name ?? "")}`,
      icon: Library,
      act: () => chooseCorpus(corpus.corpus_id),
    })),
    { label: "Make a corpus", icon: Plus, act: () => go("corpora") },
  ];
  return (
    <>
      <Menu icon={Plus} label="Add documents" items={items} disabled={phase !== "idle"} />
      <FileInput ref={chooser} onFiles={attach} />
    </>
  );
}

function ModelChoice({ plan: { model } }: { plan: Plan }) {
  const list = useWhole(models).data?.models.filter((each) => !each.embedder) ?? [];
  return (
    <Select
      className="quiet"
      aria-label="Model"
      value={model?.id ?? ""}
      onChange={(event) => choose({ modelId: event.target.value })}
    >
      {!model && <option value="">No model</option>}
      {list.map((each) => (
        <option key={each.id} value={each.id}>
          {each.name}
          {!each.selectable && ` (${each.validation_status})`}
        </option>
      ))}
    </Select>
  );
}

function Draft({
  box,
  onEnter,
}: {
  box: RefObject<HTMLTextAreaElement | null>;
  onEnter: () => void;
}) {
  const { draft, choices, ending } = useWhole(chat);
  useEffect(() => box.current?.focus(), [box, ending]);
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [box, draft]);
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Escape") stop();
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    onEnter();
  };
  return (
    <TextArea
      // A new element has an empty undo history.
      key={ending ? "after" : "before"}
      ref={box}
      rows={1}
      dir="auto"
      aria-label="Message"
      placeholder={choices.isOneShot ? "Ask one question" : "Write a message"}
      value={draft}
      onChange={(event) => chat.set({ draft: event.target.value })}
      onInput={loadMarkdown}
      onKeyDown={onKeyDown}
    />
  );
}

export function Composer({ plan, onOptions }: { plan: Plan; onOptions: () => void }) {
  const state = useWhole(chat);
  const box = useRef<HTMLTextAreaElement>(null);
  const canSend =
    state.phase === "idle" && !plan.obstacle && !plan.isLoading && !!state.draft.trim();
  const submit = (): void => void (canSend && send(plan.order));
  const canStop = state.phase !== "idle" && state.phase !== "ending";
  return (
    <div className="composer stack">
      {plan.obstacle && <Blocked obstacle={plan.obstacle} onOptions={onOptions} />}
      <Failure error={state.error} />
      {!!state.attachment?.warnings.length && (
        <Notice tone="warn">
          Not read in full: {visible(state.attachment.warnings.join("; "))}
        </Notice>
      )}
      <Form onSubmit={submit}>
        {state.reading && <Progress step={state.reading} />}
        <Documents plan={plan} />
        <Draft box={box} onEnter={submit} />
        <div className="tools">
          <AddMenu />
          <Button kind="quiet" icon={SlidersHorizontal} label="Chat options" onClick={onOptions} />
          <ModelChoice plan={plan} />
          <Switch
            label="Kind of session"
            options={{ chat: "Chat", once: "One-shot" }}
            value={state.choices.isOneShot ? "once" : "chat"}
            disabled={isUnderWay(state)}
            onChange={(kind) => choose({ isOneShot: kind === "once" })}
          />
          <Button
            kind="primary"
            icon={canStop ? Square : ArrowUp}
            label={canStop ? "Stop" : "Send"}
            disabled={!canStop && !canSend}
            onClick={() => {
              (canStop ? stop : submit)();
              box.current?.focus();
            }}
          />
        </div>
      </Form>
    </div>
  );
}
