// Pausing a room, a channel, or with neither, everything.
import { post } from "./api.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { button, confirm, field, place, roomName } from "./widgets.js";

export const pausesOver = (room, status) =>
  status.pauses.filter(({ channel, chat }) => (!channel || channel === room.channel) && (!chat || chat === room.id));

export const targetOf = (pause) => ({ channel: pause.channel, id: pause.chat });
export const targetName = (target) => roomName(target) || target.channel || t("everything");

/** Pauses the target or, if it has a pause of its own, resumes it. */
export function pauseButton(target, status) {
  const key = `pause ${target.channel ?? ""} ${target.id ?? ""}`.trim();
  if (status.pauses.some(({ channel, chat }) => channel === target.channel && chat === target.id)) {
    return button(t("resume"), key, () => confirm({
      title: t("resumeWhat", targetName(target)), verb: t("resume"), act: () => post("workspace/resume", place(target)),
    }), "primary");
  }
  return button(t(target.channel ? "pause" : "pauseAll"), key, () => confirm({
    title: t("pauseWhat", targetName(target)), verb: t("pause"), style: "danger",
    content: [h("p", null, t("pauseEffect")), field(t("note"), h("input", { name: "note" }))],
    act: ({ note }) => post("workspace/pause", { ...place(target), note }),
  }));
}
