import { Bot } from "lucide-react";
import { isUsable, StateBadge } from "../kept/lifecycle";
import { Retention } from "../kept/Retention";
import { date, shortId, visible, words } from "../lib/format";
import { useLoad, usePolling } from "../lib/load";
import { go } from "../lib/navigation";
import { Await, Badge, Button, Empty, Facts, Plain, Section } from "../ui/basics";
import { Browse, Page, Title } from "../ui/Page";
import { Events } from "./Events";
import { Patch } from "./Patch";
import type { Diff } from "./Patch";
import type { Task, TaskRow } from "./task";

function Outcome({ row }: { row: TaskRow }) {
  if (!isUsable(row.lifecycle) || !row.outcome || row.lifecycle.state === "active")
    return <StateBadge lifecycle={row.lifecycle} />;
  return (
    <Badge tone={row.outcome === "completed" ? "good" : "warn"}>
      {words(row.outcome).toLowerCase()}
    </Badge>
  );
}

function Changes({ row }: { row: TaskRow }) {
  const loaded = useLoad<Diff>(`/api/agent/tasks/${row.task_id}/diff`);
  usePolling(loaded.reload, 5, row.lifecycle.state === "active");
  return (
    <Section title="Diff">
      <Await from={loaded}>{(diff) => <Patch diff={diff} />}</Await>
    </Section>
  );
}

function Opened({ row }: { row: TaskRow }) {
  const loaded = useLoad<Task>(`/api/agent/tasks/${row.task_id}`);
  usePolling(loaded.reload, 2, row.lifecycle.state === "active");
  return (
    <Await from={loaded}>
      {(task) => (
        <>
          <Facts
            rows={{
              Task: <span className="as-typed">{visible(task.task)}</span>,
              Workspace: <code>{visible(task.workspace)}</code>,
              Model: visible(task.model),
            }}
          />
          <Section title="Timeline">
            <Events events={task.events} />
          </Section>
          {row.kind === "run" && <Changes row={row} />}
        </>
      )}
    </Await>
  );
}

export function AgentView() {
  const loaded = useLoad<{ tasks: TaskRow[] }>("/api/agent/tasks");
  usePolling(loaded.reload, 3);
  const detail = (row: TaskRow) => (
    <>
      <Title text={`Task ${shortId(row.task_id)}`} badge={<Outcome row={row} />}>
        <Button onClick={() => go("inspector", row.task_id)}>Its context</Button>
      </Title>
      {isUsable(row.lifecycle) && <Opened key={row.lifecycle.state} row={row} />}
      <Retention kind="task" id={row.task_id} item={row} reload={loaded.reload} />
    </>
  );
  return (
    <Page
      title="Agent"
      about="What the model proposed, and what was decided. Approvals stay in the terminal."
    >
      <Await from={loaded}>
        {({ tasks }) =>
          tasks.length ? (
            <Browse
              label="Tasks"
              items={tasks}
              idOf={(row) => row.task_id}
              summary={(row) => ({
                title: date(row.started_at),
                badge: <Outcome row={row} />,
                note: `${shortId(row.task_id)} · ${row.kind} · ${visible(row.model_id)}`,
              })}
              detail={detail}
            />
          ) : (
            <Empty icon={Bot} title="There is no task yet">
              <p>Start one in a terminal, and it appears here.</p>
              <Plain>
                tacet agent run --workspace . --task "Fix the failing test" --output ../fix.patch
              </Plain>
            </Empty>
          )
        }
      </Await>
    </Page>
  );
}
