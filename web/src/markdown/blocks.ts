const FENCE = /^\s*(`{3,}(?![^`]*`)|~{3,})(.*)$/;
const OUTER_FENCE = /^(`{3,}(?![^`\n]*`)|~{3,})/;
const GOES_ON = /^(\s|[-*+] |\d+[.)] )/;
const TOO_DEEP = /^(?:[ \t]*(?:>|[-*+][ \t]|\d+[.)][ \t])){30}/m;

/** Cuts Markdown where a block ends, so that an answer which is still growing has only its last
 * block parsed again. A code block that is not inside another block stands alone. */
export function blocksOf(text: string): string[] {
  const blocks: string[][] = [];
  let fence = "";
  let wasBlank = false;
  for (const line of text.split(/\r\n?|\n/)) {
    const first = blocks.at(-1)?.[0];
    const isCut = first === undefined || OUTER_FENCE.test(first) || OUTER_FENCE.test(line);
    if (!fence && (isCut || (wasBlank && line && !GOES_ON.test(line)))) blocks.push([]);
    blocks.at(-1)?.push(line);
    wasBlank = !line.trim();
    const [, mark = "", rest = ""] = FENCE.exec(line) ?? [];
    if (!fence) fence = mark;
    else if (mark.startsWith(fence) && !rest.trim()) fence = "";
  }
  return blocks.map((lines) => lines.join("\n"));
}

/** The parser takes more than linear time over some text, so a block past these limits is shown as
 * it is. */
export function isTooHard(block: string): boolean {
  if (OUTER_FENCE.test(block)) return false;
  const marks = block.match(/[*_[\]`~<>|\n]/g)?.length ?? 0;
  return block.length > 32_000 || marks > 2000 || TOO_DEEP.test(block);
}
