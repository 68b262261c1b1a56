import { ChartNoAxesColumn, RefreshCw } from "lucide-react";
import { count, date, shortId } from "../lib/format";
import { useLoad } from "../lib/load";
import { go } from "../lib/navigation";
import { Await, Badge, Button, Empty, Plain } from "../ui/basics";
import { Browse, Page, Title } from "../ui/Page";
import type { Call, Conversation } from "./call";
import { Timeline } from "./Timeline";

function Detail({ conversation: { session, provider, model } }: { conversation: Conversation }) {
  const loaded = useLoad<{ snapshots: Call[] }>(`/api/sessions/${session}/context/snapshots`);
  return (
    <>
      <Title text={model ?? "Unknown model"} badge={<Badge>{provider}</Badge>}>
        <Button onClick={() => go("ledger", session)}>Its records</Button>
      </Title>
      <Await from={loaded}>{({ snapshots }) => <Timeline calls={snapshots} />}</Await>
    </>
  );
}

export function InspectorView() {
  const loaded = useLoad<{ sessions: Conversation[] }>("/api/context/sessions");
  const again = (
    <Button icon={RefreshCw} onClick={() => void loaded.reload()}>
      Refresh
    </Button>
  );
  return (
    <Page
      title="Inspector"
      about="The shape of what each model saw, turn by turn. None of its text is recorded here."
      actions={again}
    >
      <Await from={loaded}>
        {({ sessions }) =>
          sessions.length ? (
            <Browse
              label="Conversations"
              items={sessions.toSorted((a, b) => Date.parse(b.last_time) - Date.parse(a.last_time))}
              idOf={(each) => each.session}
              summary={(each) => ({
                title: each.model ?? each.provider,
                badge: <Badge>{count(each.calls, "turn")}</Badge>,
                note: `${shortId(each.session)} · ${date(each.last_time)}`,
              })}
              detail={(each) => <Detail key={each.calls} conversation={each} />}
            />
          ) : (
            <Empty icon={ChartNoAxesColumn} title="No model call is recorded yet">
              <p>Have a chat, or run another program through the proxy:</p>
              <Plain>tacet proxy -- COMMAND</Plain>
            </Empty>
          )
        }
      </Await>
    </Page>
  );
}
