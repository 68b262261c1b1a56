/** What the choices come to: the request that starts a session, or what stands in its way. */
import type { Config, Corpus, Mode, Model, Models } from "../api/types";
import { isUsable } from "../kept/lifecycle";
import { number, sentence, words } from "../lib/format";
import { config, corpora, models } from "../lib/load";
import type { Loaded } from "../lib/load";
import { useWhole } from "../lib/store";
import { chat } from "./state";
import type { ChatState, Choices } from "./state";

/** The server's largest budget and turn limit, which stands for none. */
export const UNLIMITED = 1 << 24;

export const MODE_PROMISES: Record<Mode, string> = {
  secure: "No text is stored. At the end the chat is wiped from memory, and the wipe is measured.",
  standard: "The same wipe, and the transcript may be kept, encrypted.",
};

export interface Order {
  model_id?: string;
  corpus_id: string;
  mode: Mode;
  persistent: boolean;
  system?: string;
  chat_template?: string;
  chat_context_token_budget?: number;
  chat_context_turn_limit?: number;
}

export interface Obstacle {
  text: string;
  remedy: "reload" | "detach" | "options";
}

export interface Plan {
  isLoading: boolean;
  model?: Model;
  corpus?: Corpus;
  order: Order;
  obstacle?: Obstacle;
}

function modelProblem(list: Models, model: Model | undefined): string | undefined {
  if (!list.runtime.selectable)
    return `The engine cannot run. ${sentence(list.runtime.validation_message ?? "")}`;
  if (list.models.every((each) => each.embedder))
    return "There is no chat model yet. For a small one, run: tacet model pull HuggingFaceTB/SmolLM2-360M-Instruct";
  if (!model) return "That model is not on this machine. Choose another.";
  if (!model.selectable) return `${model.name} cannot start: ${model.validation_message}`;
}

function corpusProblem(corpus: Corpus | undefined): string | undefined {
  if (!corpus || corpus.lifecycle.cleanup_requested_at) return "The corpus has been cleaned up.";
  if (!isUsable(corpus.lifecycle) || !corpus.chunk_count)
    return `The corpus has nothing to search: ${words(corpus.lifecycle.state).toLowerCase()}.`;
}

function limitProblem(name: string, typed: string): string | undefined {
  const isSound = /^(0*[1-9]\d*)?$/.test(typed.trim()) && Number(typed) <= UNLIMITED;
  return isSound ? undefined : `The ${name} must be a whole number from 1 to ${number(UNLIMITED)}.`;
}

export function manualProblem(choices: Choices): string | undefined {
  if (!choices.isManual) return;
  return (
    limitProblem("token budget", choices.budget) ?? limitProblem("turn limit", choices.turnLimit)
  );
}

function orderOf(state: ChatState, model: Model | undefined, usualMode: Mode): Order {
  const { choices } = state;
  const mode = choices.mode || usualMode;
  return {
    model_id: model?.id,
    corpus_id: state.attachment?.corpusId ?? choices.corpusId,
    mode,
    persistent: mode === "standard" && choices.persistent,
    system: state.system.trim() || undefined,
    ...(choices.isManual && {
      chat_template: choices.template,
      chat_context_token_budget: Number(choices.budget) || undefined,
      chat_context_turn_limit: Number(choices.turnLimit) || undefined,
    }),
  };
}

function planOf(
  state: ChatState,
  list: Loaded<Models>,
  settings: Loaded<Config>,
  shelf: Loaded<{ corpora: Corpus[] }>,
): Plan {
  const id = state.choices.modelId || list.data?.default_model_id;
  const model = list.data?.models.find((each) => each.id === id);
  const order = orderOf(state, model, settings.data?.default_mode ?? "secure");
  const corpus = shelf.data?.corpora.find((each) => each.corpus_id === order.corpus_id);
  const broken = !state.session && settings.data?.problem;
  const found: [string | false | null | undefined, Obstacle["remedy"]][] = [
    [settings.error ?? list.error, "reload"],
    [broken && `The config file has changed, and no longer loads: ${broken}`, "reload"],
    [list.data && modelProblem(list.data, model), "reload"],
    [order.corpus_id && (shelf.error ?? (shelf.data && corpusProblem(corpus))), "detach"],
    [manualProblem(state.choices), "options"],
  ];
  const [text, remedy] = found.find(([problem]) => problem) ?? [];
  const obstacle = text && remedy ? { text, remedy } : undefined;
  return { isLoading: !list.data || !settings.data, model, corpus, order, obstacle };
}

export function usePlan(): Plan {
  return planOf(useWhole(chat), useWhole(models), useWhole(config), useWhole(corpora));
}
