// Every room, with its queue and its last refusal.
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./language.js";
import { pausesOver } from "./pause.js";
import { aside, badge, channelFilter, filters, heading, pager, pageSize, paging, roomLink, table, textFilter, when } from "./widgets.js";

export function roomsPage({ query, status, reasons, signal }) {
  const list = h("div");
  const troubled = h("input", { type: "checkbox", name: "troubled", value: "true", checked: Boolean(query.troubled), onchange: () => troubled.form.requestSubmit() });
  return {
    content: [
      heading(t("rooms")),
      filters("rooms", {}, textFilter(t("titleOrId"), "search", query, { type: "search" }), channelFilter(query, status),
        h("label", { class: "check" }, troubled, t("onlyTroubled"))),
      list,
    ],
    async refresh(status) {
      const rooms = await get("workspace/rooms", { ...query, ...paging(query) }, signal);
      fill(list, table(rooms.slice(0, pageSize), [
        [t("room"), (room) => [roomLink(room), aside(identity(room))]],
        [t("now"), (room) => standing(room, status)],
        [t("lastRefusal"), (room) => refusal(room, reasons)],
        rooms.some((room) => room.owner) && [t("owner"), (room) => h("code", null, room.owner)],
        [t("active"), (room) => when(room.activeAt), "end"],
      ], t(query.search || query.troubled ? "noMatch" : "noRooms")), pager("rooms", query, rooms));
    },
  };
}

export const identity = (room) => [`${room.channel} · ${t(room.kind)} · `, h("code", null, room.id)];

/** What a room is doing, as badges. */
export function standing(room, status) {
  const badges = [
    room.shutOut && badge(t("shutOut"), "bad"),
    pausesOver(room, status).length > 0 && badge(t("paused"), "warn"),
    room.running > 0 && badge(t("nRunning", room.running), "info"),
    room.waiting > 0 && badge(t("nWaiting", room.waiting), "warn"),
    room.unsent > 0 && badge(t("nUnsent", room.unsent), "warn"),
    room.undelivered > 0 && badge(t("nUndelivered", room.undelivered), "bad"),
  ].filter(Boolean);
  return h("span", { class: "badges" }, badges.length > 0 ? badges : h("span", { class: "aside" }, t("idle")));
}

function refusal(room, reasons) {
  const reason = room.shutOut || room.refusal;
  return reason && [reasons[reason], aside(h("code", null, reason), room.refusedAt && [" · ", when(room.refusedAt)])];
}
