import { Archive, Play, ShieldCheck } from "lucide-react";
import { useMemo, useState } from "react";
import { get } from "../api/http";
import type { Session, Transcript } from "../api/types";
import { resume } from "../chat/session";
import { chat, choose, holdsContent, isUnderWay, turnsOf } from "../chat/state";
import { Turns } from "../chat/Turns";
import { date, shortId } from "../lib/format";
import { useAction, useLoad, usePolling } from "../lib/load";
import { go } from "../lib/navigation";
import { FetchedReportDialog } from "../report/ReportDialog";
import { Await, Button, Empty, Failure, More, Plain, Section } from "../ui/basics";
import { Browse, Page, Title } from "../ui/Page";
import { isUsable, StateBadge } from "./lifecycle";
import { Retention } from "./Retention";

function Reading({ transcript }: { transcript: Transcript }) {
  const turns = useMemo(() => turnsOf(transcript), [transcript]);
  return (
    <>
      {transcript.system && (
        <More title="System prompt">
          <Plain>{transcript.system}</Plain>
        </More>
      )}
      {turns.length ? <Turns turns={turns} /> : <small>It has no turns.</small>}
    </>
  );
}

function Opened({ id }: { id: string }) {
  const loaded = useLoad<Transcript>(`/api/sessions/${id}/transcript`);
  return <Await from={loaded}>{(transcript) => <Reading transcript={transcript} />}</Await>;
}

async function goOn(session: Session): Promise<void> {
  const id = session.session_id;
  if (chat.state.session?.session_id !== id) {
    if (holdsContent(chat.state)) throw new Error("Another chat is open. End it first.");
    resume(session, await get<Transcript>(`/api/sessions/${id}/transcript`));
  }
  go("chat");
}

function Detail({ session, reload }: { session: Session; reload: () => Promise<void> }) {
  const [showsReport, setShowsReport] = useState(false);
  const [isRead, setRead] = useState(false);
  const action = useAction();
  const id = session.session_id;
  const opens = isUsable(session.lifecycle);
  return (
    <>
      <Title text={`Session ${shortId(id)}`} badge={<StateBadge lifecycle={session.lifecycle} />}>
        <Button icon={ShieldCheck} onClick={() => setShowsReport(true)}>
          Report
        </Button>
        {opens && (
          <Button kind="primary" icon={Play} onClick={() => action.run(() => goOn(session))}>
            Resume
          </Button>
        )}
      </Title>
      <Failure error={action.error} />
      <Retention kind="session" id={id} item={session} reload={reload} />
      {opens && (
        <Section title="Transcript">
          {isRead ? (
            <Opened id={id} />
          ) : (
            <div className="row">
              <Button onClick={() => setRead(true)}>Read it</Button>
              <small>It stays encrypted until you do.</small>
            </div>
          )}
        </Section>
      )}
      {showsReport && <FetchedReportDialog id={id} onClose={() => setShowsReport(false)} />}
    </>
  );
}

function startKept(): void {
  if (!isUnderWay(chat.state)) choose({ mode: "standard", persistent: true });
  go("chat");
}

export function SessionsView() {
  const loaded = useLoad<{ sessions: Session[] }>("/api/sessions");
  usePolling(loaded.reload, 5);
  return (
    <Page title="Sessions" about="The chats that you chose to keep, each under a key of its own.">
      <Await from={loaded}>
        {({ sessions }) =>
          sessions.length ? (
            <Browse
              label="Sessions"
              items={sessions}
              idOf={(session) => session.session_id}
              summary={(session) => ({
                title: date(session.started_at),
                badge: <StateBadge lifecycle={session.lifecycle} />,
                note: `${shortId(session.session_id)} · ${session.model_name}`,
              })}
              detail={(session) => <Detail session={session} reload={loaded.reload} />}
            />
          ) : (
            <Empty icon={Archive} title="No session is kept">
              <p>A chat leaves no transcript unless you ask for one.</p>
              <Button onClick={startKept}>Start a chat that is kept</Button>
            </Empty>
          )
        }
      </Await>
    </Page>
  );
}
