/** Markdown that is cut into blocks draws as it would whole. tests/test_browser_chat.py runs this. */
import assert from "node:assert/strict";
import { renderToStaticMarkup } from "react-dom/server";
import Parsed from "react-markdown";
import gfm from "remark-gfm";
import { blocksOf } from "./src/markdown/blocks";

const PIECES = [
  "Some *words*",
  "# A heading",
  "- one\n- two",
  "1. one\n\n   more of it",
  "2) two\n   ```\n   in\n\n   a list\n   ```",
  "> a quote",
  "```js\nlet a;\n\nlet b;\n```",
  "````\n```\n\ninner\n````",
  "~~~\n\n```\n~~~",
  "```inline``` code",
  "| a | b |\n|---|---|\n| 1 | 2 |",
  "---",
];
const GAPS = ["\n", "\n\n", "\n\n\n", "\r\n\r\n", "\n \n"];

let seed = 1;
function pick(list: string[]): string {
  seed = (seed * 48271) % 0x7fffffff;
  return list[seed % list.length] ?? "";
}

function draw(text: string): string {
  const html = renderToStaticMarkup(Parsed({ children: text, remarkPlugins: [gfm] }));
  return html.replace(/>\s+</g, "><");
}

for (let round = 0; round < 500; round++) {
  const text = Array.from({ length: 6 }, () => pick(PIECES) + pick(GAPS)).join("");
  assert.equal(blocksOf(text).map(draw).join(""), draw(text), JSON.stringify(text));
  const unfinished = text.slice(0, seed % text.length);
  assert.equal(blocksOf(unfinished).join("\n"), unfinished.replace(/\r\n?/g, "\n"));
}
