import type { Element, ElementContent, Root } from "hast";

function split(text: string, sources: number): ElementContent[] {
  return text.split(/(\[\d+\])/).map((value, i) => {
    const number = i % 2 ? Number(value.slice(1, -1)) : 0;
    return number >= 1 && number <= sources
      ? {
          type: "element",
          tagName: "cite",
          properties: {},
          children: [{ type: "text", value: String(number) }],
        }
      : { type: "text", value };
  });
}

/** A rehype plugin: outside code, "[2]" becomes <cite>2</cite> if there is a second source. */
export function citations(sources: number): (tree: Root | Element) => void {
  return function visit(node) {
    node.children = (node.children as ElementContent[]).flatMap((child) => {
      if (child.type === "element" && child.tagName !== "code") visit(child);
      return child.type === "text" ? split(child.value, sources) : [child];
    });
  };
}
