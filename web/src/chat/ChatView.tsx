import { Eraser, FileUp, Lock, ScrollText } from "lucide-react";
import { useCallback, useEffect, useRef, useState } from "react";
import type { ReactNode } from "react";
import { useWhole } from "../lib/store";
import { useDrop } from "../ui/files";
import { attach } from "./actions";
import { Banner } from "./Banner";
import { Composer } from "./Composer";
import { Ended } from "./Ended";
import { LifeCycle } from "./LifeCycle";
import { Options } from "./Options";
import { usePlan } from "./plan";
import { chat } from "./state";
import type { ChatState } from "./state";
import { Turns } from "./Turns";

const NEAR_THE_END = 48;
const SPOKEN: Record<ChatState["phase"], string> = {
  idle: "Ready",
  starting: "Starting the engine",
  answering: "Answering",
  attaching: "Reading the files",
  ending: "Wiping",
};

function Welcome({ isKept }: { isKept: boolean }) {
  const forgets = isKept
    ? "The transcript is kept encrypted. Memory is wiped and read back."
    : "At the end, memory is wiped and read back. No text is stored.";
  const promises = [
    { Icon: Eraser, name: "It forgets", text: forgets },
    { Icon: Lock, name: "It confines", text: "The model has no network, and can write no file." },
    {
      Icon: ScrollText,
      name: "It accounts",
      text: "A signed ledger has each call's shape, and no content.",
    },
  ];
  return (
    <div className="welcome">
      <h2>Ask in private</h2>
      <p>Write below, or drop documents anywhere to ask about them.</p>
      <ul>
        {promises.map(({ Icon, name, text }) => (
          <li key={name}>
            <strong>
              <Icon />
              {name}
            </strong>
            {text}
          </li>
        ))}
      </ul>
    </div>
  );
}

/** Stays at the end as it grows, unless the user has scrolled up. A new `turn` goes back there. */
function Following({ turn, children }: { turn: number; children: ReactNode }) {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const scroller = ref.current;
    if (!scroller?.firstElementChild) return;
    let follows = true;
    let was = scroller.scrollTop;
    const onScroll = (): void => {
      const isNear =
        scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
      follows = isNear || (follows && scroller.scrollTop >= was);
      was = scroller.scrollTop;
    };
    const observer = new ResizeObserver(
      () => follows && scroller.scrollTo(0, scroller.scrollHeight),
    );
    observer.observe(scroller.firstElementChild);
    scroller.addEventListener("scroll", onScroll);
    return () => {
      observer.disconnect();
      scroller.removeEventListener("scroll", onScroll);
    };
  }, [turn]);
  return (
    <div ref={ref} className="thread" tabIndex={0} role="region" aria-label="Conversation">
      <div>{children}</div>
    </div>
  );
}

export function ChatView() {
  const { turns, ending, reports, phase } = useWhole(chat);
  const plan = usePlan();
  const isDropping = useDrop(attach);
  const [showsLifeCycle, setShowsLifeCycle] = useState(false);
  const [showsOptions, setShowsOptions] = useState(false);
  const onOptions = (): void => setShowsOptions(true);
  const toggle = useCallback(() => setShowsLifeCycle((shown) => !shown), []);
  return (
    <div className="chat">
      <Banner
        plan={plan}
        onOptions={onOptions}
        showsLifeCycle={showsLifeCycle}
        onLifeCycle={toggle}
      />
      <div className="conversation">
        <Following turn={turns.length}>
          {turns.length > 0 && <Turns turns={turns} />}
          {phase === "ending" && <p className="waiting">Wiping, and reading the memory back</p>}
          {ending && <Ended ending={ending} reports={reports} showsAnswer={turns.length > 0} />}
          {!ending && !turns.length && <Welcome isKept={plan.order.persistent} />}
        </Following>
        <Composer plan={plan} onOptions={onOptions} />
      </div>
      {showsOptions && <Options plan={plan} onClose={() => setShowsOptions(false)} />}
      {showsLifeCycle && <LifeCycle onClose={toggle} />}
      <p className="unseen" role="status">
        {SPOKEN[phase]}
      </p>
      {isDropping && (
        <div className="drop">
          <FileUp />
          <strong>Drop files to ask about them</strong>
          They stay in memory, and are wiped with the chat.
        </div>
      )}
    </div>
  );
}
