import { Box, MessageSquare, RefreshCw } from "lucide-react";
import type { Model, Models } from "../api/types";
import { UNLIMITED } from "../chat/plan";
import { choose } from "../chat/state";
import { count, number, sentence, size } from "../lib/format";
import { config, models, reloadSetup, useAction } from "../lib/load";
import { go } from "../lib/navigation";
import { useWhole } from "../lib/store";
import { Await, Badge, Button, Empty, Facts, Failure, Notice, Plain, RawJson } from "../ui/basics";
import { Page, Sheet, Title } from "../ui/Page";

function Defaults({ model }: { model: Model }) {
  const {
    chat_context_token_budget: budget,
    chat_context_turn_limit: turns,
    gpu_layers: layers,
  } = model;
  const trained = model.context_length
    ? `; trained for ${number(model.context_length)} tokens`
    : "";
  const limits = [
    turns < UNLIMITED && count(turns, "turn"),
    budget < UNLIMITED && count(budget, "token"),
  ].filter(Boolean);
  return (
    <Facts
      rows={{
        Path: <code>{model.model_path}</code>,
        File:
          model.size_bytes &&
          `${model.architecture}, ${model.quantization?.toUpperCase()}, ${size(model.size_bytes)}`,
        ...(!model.embedder && {
          Template: model.chat_template === "auto" ? "The model's own" : model.chat_template,
          Answers: `${model.max_tokens > 0 ? `Up to ${count(model.max_tokens, "token")}` : "Until the model stops"}, at temperature ${model.temperature}`,
          GPU: layers < 0 ? "As many layers as fit, if there is one" : count(layers, "layer"),
          Window: (model.ctx ? count(model.ctx, "token") : "Automatic") + trained,
          History: limits.length
            ? `The latest ${limits.join(", within ")}`
            : "The latest turns that fit",
        }),
      }}
    />
  );
}

function Card({ model, canRun }: { model: Model; canRun: boolean }) {
  const starts = model.selectable && canRun;
  const badges = (
    <>
      {model.embedder ? (
        <Badge>embedder</Badge>
      ) : (
        <Badge tone={starts ? "good" : "bad"}>{starts ? "ready" : "cannot start"}</Badge>
      )}
      {model.default_selected && <Badge>default</Badge>}
    </>
  );
  const use = (): void => {
    choose({ modelId: model.id });
    go("chat");
  };
  return (
    <article className="card stack">
      <Title text={model.name} badge={badges}>
        {starts && (
          <Button icon={MessageSquare} aria-label={`Chat with ${model.name}`} onClick={use}>
            Chat
          </Button>
        )}
      </Title>
      {model.description && <p>{model.description}</p>}
      {model.embedder ? (
        <small>{model.validation_message}</small>
      ) : (
        <Failure error={model.validation_message} />
      )}
      <Defaults model={model} />
    </article>
  );
}

function Listing({ data }: { data: Models }) {
  const problem = useWhole(config).data?.problem;
  const { runtime } = data;
  return (
    <Sheet>
      <Notice tone={runtime.selectable ? "good" : "bad"}>
        {runtime.selectable
          ? "The engine is ready: it starts confined, and loads llama.cpp."
          : `The engine cannot run. ${sentence(runtime.validation_message ?? "")}`}
      </Notice>
      <Failure error={problem && `The config file has changed, and no longer loads: ${problem}`} />
      {data.models.map((model) => (
        <Card key={model.id} model={model} canRun={runtime.selectable} />
      ))}
      {!data.models.length && (
        <Empty icon={Box} title="There is no model yet">
          <p>Fetch one in a terminal, then check again. This one is small:</p>
          <Plain>tacet model pull HuggingFaceTB/SmolLM2-360M-Instruct</Plain>
        </Empty>
      )}
      {data.models.length > 0 && <RawJson value={data} />}
    </Sheet>
  );
}

export function ModelsView() {
  const loaded = useWhole(models);
  const action = useAction();
  const again = (
    <Button icon={RefreshCw} aria-busy={action.isBusy} onClick={() => action.run(reloadSetup)}>
      Check again
    </Button>
  );
  return (
    <Page
      title="Models"
      about="Each file is opened and checked by a confined process."
      actions={again}
    >
      <Await from={loaded}>{(data) => <Listing data={data} />}</Await>
    </Page>
  );
}
