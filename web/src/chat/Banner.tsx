import { Activity, Eraser } from "lucide-react";
import type { Chat } from "../api/types";
import { count, number, visible } from "../lib/format";
import { useWhole } from "../lib/store";
import { Badge, Button, Facts } from "../ui/basics";
import type { Tone } from "../ui/basics";
import { endAndWipe } from "./actions";
import { MODE_PROMISES, UNLIMITED } from "./plan";
import type { Plan } from "./plan";
import { chat, holdsContent } from "./state";

function policyOf({ order, model }: Plan): string {
  const turns = order.chat_context_turn_limit ?? model?.chat_context_turn_limit ?? UNLIMITED;
  const tokens = order.chat_context_token_budget ?? model?.chat_context_token_budget ?? UNLIMITED;
  const limits = [
    turns < UNLIMITED && count(turns, "turn"),
    tokens < UNLIMITED && count(tokens, "token"),
  ];
  const set = limits.filter(Boolean).join(", ");
  return set ? `latest ${set}` : "all that fits";
}

/** The bands are those of the pressure in docs/context.md. */
function Pressure({ session }: { session: Chat }) {
  const used = session.last_turn.input_tokens + session.last_turn.output_tokens;
  const share = Math.min(1, used / session.context_window);
  const tone: Tone = share >= 0.8 ? "bad" : share >= 0.6 ? "warn" : "good";
  const text = `${number(used)} of ${number(session.context_window)} tokens`;
  return (
    <div
      className={`pressure ${tone}`}
      role="meter"
      aria-label="Context pressure"
      aria-valuenow={Math.round(share * 100)}
      aria-valuetext={text}
      title={text}
    >
      <i>
        <i style={{ width: `${share * 100}%` }} />
      </i>
      {Math.round(share * 100)}%
    </div>
  );
}

interface BannerProps {
  plan: Plan;
  showsLifeCycle: boolean;
  onLifeCycle: () => void;
  onOptions: () => void;
}

export function Banner({ plan, showsLifeCycle, onLifeCycle, onOptions }: BannerProps) {
  const state = useWhole(chat);
  const { session, attachment, choices } = state;
  const { order, model, corpus } = plan;
  const documents = attachment
    ? count(attachment.files.length, "attached file")
    : visible(corpus?.name ?? (order.corpus_id && "cleaned up")) || "none";
  const template = order.chat_template ?? model?.chat_template ?? "auto";
  const isCurrent = session && session.model_name === model?.name;
  return (
    <header className="banner">
      <h1 className="unseen">Chat</h1>
      <button type="button" title={MODE_PROMISES[order.mode]} onClick={onOptions}>
        <Badge tone={order.persistent ? "warn" : "good"}>
          {order.persistent ? "kept, encrypted" : order.mode}
        </Badge>
      </button>
      <Facts
        rows={{
          model: model?.name ?? "none",
          corpus: documents,
          template: isCurrent && template === "auto" ? session.resolved_template : template,
          history: choices.isOneShot ? "none" : policyOf(plan),
        }}
      />
      <div className="row">
        {session && <Pressure session={session} />}
        <Button
          kind="quiet"
          className="foldable"
          icon={Activity}
          aria-pressed={showsLifeCycle}
          onClick={onLifeCycle}
        >
          Life cycle
        </Button>
        {holdsContent(state) && (
          <Button
            kind="danger"
            icon={Eraser}
            disabled={state.phase === "ending"}
            onClick={() => void endAndWipe()}
          >
            End and wipe
          </Button>
        )}
      </div>
    </header>
  );
}
