// What was spent, by day and room, and how the budgets stand.
import { download, get } from "./api.js";
import { barChart } from "./chart.js";
import { fill, h } from "./dom.js";
import { compact, dollars, number, t } from "./language.js";
import { aside, button, channelFilter, choice, empty, field, filters, heading, link, roomName, section, table, textFilter, when } from "./widgets.js";

const colours = 5;
const dayOf = (offset) => new Date(Date.now() + offset * 86_400_000).toISOString().slice(0, 10);
const keyOf = (row) => JSON.stringify([row.channel, row.chat]);
const nameOf = (row) => roomName({ title: row.title, id: row.chat });
const submit = { onchange: (event) => event.target.form.requestSubmit() };

export function spendPage({ query, status, signal }) {
  const length = [7, 14, 30, 90].find((days) => days === Number(query.days)) ?? 14;
  const unit = query.unit === "usd" ? "usd" : "tokens";
  const where = { channel: query.channel, room: query.room };
  const [spend, budgets] = [h("div"), h("div")];
  // A room's day is that of its own zone, which may be a day ahead of UTC or behind it.
  const span = Array.from({ length: length + 1 }, (_, i) => dayOf(i + 1 - length));
  const days = new Map();
  let picked;
  let readAt = -Infinity;

  function draw() {
    const shown = (days.has(span.at(-1)) ? span.slice(1) : span.slice(0, -1)).map((day) => days.get(day) ?? { day, rooms: [] });
    const day = days.get(picked) ?? shown.findLast(({ rooms }) => rooms.length > 0);
    const pick = (date) => {
      picked = date;
      draw();
    };
    fill(spend, day ? [chart(shown, day, unit, pick), section(t("spentOn", day.day), roomsOf(day, query))] : empty(t("noSpend")));
  }

  return {
    content: [
      heading(t("spend"), button(t("exportCSV"), "export", () => download("workspace/spend/export", { ...where, from: span[0] }, "spend.csv"))),
      filters("spend", {}, textFilter(t("room"), "room", query, { placeholder: t("titleOrId") }), channelFilter(query, status),
        field(t("period"), choice("days", String(length), [7, 14, 30, 90].map((n) => [String(n), t("nDays", n)]), submit)),
        field(t("unit"), choice("unit", unit, [["tokens", t("tokens")], ["usd", t("usd")]], submit))),
      spend, budgets,
    ],
    async refresh() {
      if (performance.now() - readAt < 5000) return; // Sums are the dearest thing to read.
      const from = readAt < 0 ? span[0] : span.at(-3); // Earlier days are over everywhere.
      for (let to = span.at(-1); to;) {
        const page = await get("workspace/spend/days", { ...where, from, to }, signal);
        for (const day of page.days) days.set(day.day, day);
        to = page.next;
        if (days.size > 0 || !to) draw();
      }
      fill(budgets, section(t("budgets"), budgetTable(await get("workspace/budgets", where, signal))));
      readAt = performance.now();
    },
  };
}

function chart(days, selected, unit, pick) {
  const amount = (row) => (row.reported ? row.reported[unit] + row.estimated[unit] : 0);
  const format = unit === "usd" ? dollars : compact;
  const sum = (rows) => rows.reduce((total, row) => total + amount(row), 0);
  const leaders = [...Map.groupBy(days.flatMap((day) => day.rooms), keyOf).values()].sort((a, b) => sum(b) - sum(a)).slice(0, colours)
    .map(([row], i) => ({ key: keyOf(row), name: nameOf(row), style: `series-${i}` }));
  const rest = { name: t("otherRooms"), style: "series-rest" };
  const bars = days.map((day) => {
    const parts = leaders.map((leader) => ({ ...leader, value: sum(day.rooms.filter((row) => keyOf(row) === leader.key)) }));
    parts.push({ ...rest, value: amount(day) - parts.reduce((total, part) => total + part.value, 0) });
    return { label: day.day, tick: day.day.slice(5), selected: day === selected, parts, onpick: () => pick(day.day) };
  });
  const legend = bars.some((bar) => bar.parts.at(-1).value > 1e-9) ? [...leaders, rest] : leaders;
  return h("figure", { class: "card" },
    h("figcaption", null, h("strong", null, format(sum(days))), " ", t(unit === "usd" ? "inDays" : "tokensInDays", days.length)),
    barChart(bars, format, t("spend")),
    h("ul", { class: "legend" }, legend.map(({ name, style }) => h("li", null, h("i", { class: style }), h("bdi", null, name)))));
}

function roomsOf(day, query) {
  return [table(day.rooms, [
    [t("room"), (row) => link(h("bdi", null, nameOf(row)), "spend", { ...query, channel: row.channel, room: row.chat })],
    [t("channel"), (row) => row.channel],
    [t("tokens"), (row) => number(row.reported.tokens), "end"],
    [t("estimated"), (row) => number(row.estimated.tokens), "end"],
    [t("usd"), (row) => [dollars(row.reported.usd + row.estimated.usd), row.unpricedTokens > 0 && aside(t("unpriced", compact(row.unpricedTokens)))], "end"],
  ]), day.more > 0 && aside(t("moreRooms", number(day.more)))];
}

function budgetTable(balances) {
  const rows = balances.map((balance) => {
    const { unit } = balance;
    return { ...balance, used: balance.reported[unit] + balance.estimated[unit], allowed: balance.limit + balance.topUp[unit], format: unit === "usd" ? dollars : compact };
  }).sort((a, b) => b.used * a.allowed - a.used * b.allowed);
  return table(rows, [
    [t("budget"), (row) => [t(row.scope), aside(row.channel, " ", row.chat && link(row.chat, "why", { channel: row.channel, about: row.chat }))]],
    [t("used"), (row) => h("meter", { value: row.used, max: row.allowed, low: row.allowed * 0.75, high: row.allowed * 0.95, optimum: 0 }), "wide"],
    ["", (row) => `${row.format(row.used)} / ${row.format(row.allowed)}`, "end"],
    [t("resets"), (row) => when(row.resetsAt), "end"],
  ], t("noBudgets"));
}
