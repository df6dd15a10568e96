// A stacked bar chart.
import { h } from "./dom.js";

const width = 960, height = 260, left = 64, top = 12, bottom = 26;

/** Rounds up to 1, 2 or 5 times a power of ten. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value);
}

/** Each bar is { label, tick, selected, onpick, parts: [{ name, value, style }] }. */
export function barChart(bars, format, label) {
  const sum = (bar) => bar.parts.reduce((total, part) => total + part.value, 0);
  const most = Math.max(...bars.map(sum)) || 1;
  const step = roundUp(most / 4);
  const lines = Math.ceil(most / step);
  const y = (value) => height - bottom - (value / (step * lines)) * (height - top - bottom);
  const slot = (width - left) / bars.length;
  const ticksEvery = Math.ceil(bars.length / 15);

  const grid = Array.from({ length: lines + 1 }, (_, i) => [
    h("line", { x1: left, x2: width, y1: y(i * step), y2: y(i * step) }),
    h("text", { x: left - 8, y: y(i * step) + 4, "text-anchor": "end" }, format(i * step)),
  ]);
  const columns = bars.map((bar, i) => {
    const x = left + i * slot;
    let below = 0;
    return h("g", {
      role: "button", tabindex: 0, "data-key": bar.label, "aria-label": `${bar.label}: ${format(sum(bar))}`, "aria-pressed": String(bar.selected),
      onclick: bar.onpick,
      onkeydown(event) {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        bar.onpick();
      },
    },
    h("rect", { class: "slot", x, y: 0, width: slot, height: height - bottom }),
    bar.parts.filter((part) => part.value > 0).map((part) => {
      const base = y(below);
      below += part.value;
      return h("rect", { class: part.style, x: x + slot * 0.18, y: y(below), width: slot * 0.64, height: base - y(below) },
        h("title", null, `${bar.label} · ${part.name}: ${format(part.value)}`));
    }),
    (bars.length - 1 - i) % ticksEvery === 0 && h("text", { x: x + slot / 2, y: height - 8, "text-anchor": "middle" }, bar.tick));
  });
  return h("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": label }, grid, columns);
}
