import { createRoot } from "react-dom/client";
import { App } from "./App";
import { watchOverChat } from "./chat/watch";
import { reloadSetup } from "./lib/load";
import "./styles/index.css";
import { refuseStrayDrops } from "./ui/files";

refuseStrayDrops();
watchOverChat();
void reloadSetup();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
