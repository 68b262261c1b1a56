import {
  Archive,
  Bot,
  Box,
  ChartNoAxesColumn,
  Cpu,
  Library,
  Menu,
  MessageSquare,
  ScrollText,
  SunMoon,
} from "lucide-react";
import { useState } from "react";
import { AgentView } from "./agent/AgentView";
import { ChatView } from "./chat/ChatView";
import { chat } from "./chat/state";
import { CorporaView } from "./corpora/CorporaView";
import { InspectorView } from "./inspector/InspectorView";
import { SessionsView } from "./kept/SessionsView";
import { LedgerView } from "./ledger/LedgerView";
import { place } from "./lib/navigation";
import { useStore } from "./lib/store";
import { MachineView } from "./machine/MachineView";
import { ModelsView } from "./models/ModelsView";
import { Button, Failure } from "./ui/basics";
import { Fallback } from "./ui/Fallback";

const CHAT = { name: "Chat", icon: MessageSquare, View: ChatView };
const GROUPS = {
  "": [CHAT],
  Library: [
    { name: "Sessions", icon: Archive, View: SessionsView },
    { name: "Corpora", icon: Library, View: CorporaView },
    { name: "Models", icon: Box, View: ModelsView },
  ],
  Evidence: [
    { name: "Agent", icon: Bot, View: AgentView },
    { name: "Inspector", icon: ChartNoAxesColumn, View: InspectorView },
    { name: "Ledger", icon: ScrollText, View: LedgerView },
    { name: "Machine", icon: Cpu, View: MachineView },
  ],
};

/** For this page only: remembering it would take the browser's storage. */
function switchTheme(): void {
  const { style } = document.documentElement;
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || usual) === "dark" ? "light" : "dark";
}

function Sidebar({ current }: { current: string }) {
  const [isOpen, setOpen] = useState(false);
  const isLive = useStore(chat, (state) => state.session !== null);
  return (
    <nav className={isOpen ? "sidebar open" : "sidebar"} aria-label="Views">
      <div className="brand">
        <span>tacet</span>
        <Button
          kind="quiet"
          icon={SunMoon}
          label="Switch between dark and light"
          onClick={switchTheme}
        />
        <Button
          kind="quiet"
          className="opener"
          icon={Menu}
          label="Menu"
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        />
      </div>
      <div className="links">
        {Object.entries(GROUPS).map(([group, views]) => (
          <div key={group}>
            {group && <p>{group}</p>}
            {views.map(({ name, icon: Icon }) => (
              <a
                key={name}
                href={`#${name.toLowerCase()}`}
                aria-current={name === current ? "page" : undefined}
                onClick={() => setOpen(false)}
              >
                <Icon />
                {name}
                {name === CHAT.name && isLive && <span className="live">live</span>}
              </a>
            ))}
          </div>
        ))}
      </div>
      <p className="footnote">This page stores nothing, and talks only to {location.host}.</p>
    </nav>
  );
}

export function App() {
  const wanted = useStore(place, (state) => state.view);
  const views = Object.values(GROUPS).flat();
  const { name, View } = views.find((view) => view.name.toLowerCase() === wanted) ?? CHAT;
  return (
    <>
      <Sidebar current={name} />
      <main>
        <Fallback key={name} to={<Failure error="This view could not show the server's reply." />}>
          <View />
        </Fallback>
      </main>
    </>
  );
}
