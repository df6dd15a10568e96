// The gateway words some things for chat, with users' text in code spans and
// blocks. Only those marks are read here, and every other character is shown.
import { h } from "./dom.js";

const span = /(?<![`\\])(`+)(?!`)(.+?)(?<!`)\1(?!`)/;

/** Text with its code spans set off. */
export function inline(text) {
  return text.split(span).map((piece, i) => [piece, null, h("code", null, piece)][i % 3]);
}

/** Text with its code blocks set off too. */
export function blocks(text) {
  const parts = [];
  for (const lines = text.split("\n"); lines.length > 0;) {
    const fence = /^(`{3,})\w*$/.exec(lines[0])?.[1];
    const end = fence ? lines.indexOf(fence, 1) : -1;
    if (end > 0) parts.push(h("pre", { tabindex: 0 }, lines.splice(0, end + 1).slice(1, -1).join("\n")));
    else parts.push(h("div", { class: "text" }, inline(lines.shift())));
  }
  return h("div", { class: "blocks" }, parts);
}
