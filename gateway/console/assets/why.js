// Why a room, or one message, got no reply: what holds it up now, and what became of each message.
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { language, t } from "./language.js";
import { approvalCards } from "./approvals.js";
import { pauseButton } from "./pause.js";
import { identity, standing } from "./rooms.js";
import { undeliveredTable } from "./undelivered.js";
import { aside, badge, empty, heading, link, notice, pageSize, place, roomLink, roomName, section, table, turnLink, when, who } from "./widgets.js";

const tones = new Map(Object.entries({
  answered: "good", running: "info", waiting: "warn", refused: "warn", declined: "warn", failed: "bad", interrupted: "bad",
}));

export function whyPage({ query, signal }) {
  const content = h("div");
  const limit = Number(query.limit) || pageSize;
  return {
    content,
    async refresh(status) {
      let found;
      try {
        found = await get("workspace/why", { ...query, limit, language: language() }, signal);
      } catch (error) {
        if (error.status !== 404) throw error;
        return fill(content, await suggestions(query.about ?? "", signal));
      }
      const { rooms, findings, turns, undelivered } = found;
      const approvals = (await get("workspace/approvals", {}, signal))
        .filter((request) => rooms.some((room) => room.channel === request.room.channel && room.id === request.room.id));
      fill(content,
        rooms.map((room) => summary(room, status)),
        h("div", { id: "findings" }, verdict(findings, turns[0], undelivered)),
        approvals.length > 0 && section(t("approvals"), approvalCards(approvals)),
        undelivered.length > 0 && section(t("undelivered"), undeliveredTable(undelivered.slice(0, pageSize))),
        section(t("history"), history(turns, undelivered, rooms.length > 1)),
        h("div", { class: "pager" }, turns.length >= limit ? link(t("showMore"), "why", { ...query, limit: limit * 2 }) : query.about === rooms[0]?.id && aside(t("notListed"))));
    },
  };
}

function verdict(findings, latest, undelivered) {
  const lost = undelivered.find((message) => latest && message.turn === latest.id);
  const cause = lost?.error ?? (["warn", "bad"].includes(tones.get(latest?.state)) && (latest.meaning || latest.detail || latest.reason));
  const troubles = [...findings, cause && t("noReply", `T${latest.id}`, cause)].filter(Boolean);
  return troubles.length > 0 ? troubles.map((trouble) => notice("warn", trouble)) : notice("good", t("nothingHolds"));
}

function summary(room, status) {
  return [
    heading(h("bdi", null, roomName(room)), ["jobs", "memory", "spend", "audit"].map((page) => link(t(page), page, place(room))), pauseButton(room, status)),
    h("p", { class: "subtitle" }, h("span", null, identity(room), room.owner && ` · ${t("owner")} ${room.owner}`), standing(room, status)),
  ];
}

function history(turns, undelivered, severalRooms) {
  const lost = new Set(undelivered.map((message) => message.turn));
  const running = turns.filter((turn) => turn.state === "running").map((turn) => `T${turn.id}`).join(", ");
  return table(turns, [
    [t("reference"), (turn) => turnLink(turn.id)],
    severalRooms && [t("room"), (turn) => roomLink(turn.room)],
    [t("from"), (turn) => [turn.label || who(turn.sender), turn.origin !== "member" && aside(t(turn.origin))]],
    [t("outcome"), (turn) => (lost.has(turn.id) ? badge(t("undelivered"), "bad") : badge(t(turn.state), tones.get(turn.state)))],
    [t("why"), (turn) => [
      turn.state === "waiting" && running && t("behind", running),
      turn.meaning, turn.reason && aside(h("code", null, turn.reason)), turn.detail && h("div", { class: "text" }, turn.detail),
      turn.denied?.map((tool) => aside(t("deniedTool", tool))),
    ], "wide"],
    [t("took"), (turn) => turn.runs > 0 && turn.finishedAt && t("seconds", ((new Date(turn.finishedAt) - new Date(turn.queuedAt)) / 1000).toFixed(1)), "end"],
    [t("arrived"), (turn) => when(turn.queuedAt), "end"],
  ], t("noTurns"));
}

/** People remember part of a title, so rooms that hold the words are offered. */
async function suggestions(about, signal) {
  const rooms = await get("workspace/rooms", { search: about, limit: 20 }, signal);
  return [heading(t(rooms.length > 0 ? "whichRoom" : "notFound")),
    rooms.length === 0 ? empty(t("neverArrived", about)) : table(rooms, [
      [t("room"), (room) => [roomLink(room), aside(identity(room))]],
      [t("active"), (room) => when(room.activeAt), "end"],
    ])];
}
