// Messages that the platform would not take.
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./language.js";
import { aside, button, confirm, heading, link, pageSize, roomLink, roomName, table, toast, turnLink, when } from "./widgets.js";

export function undeliveredPage({ query, signal }) {
  const list = h("div");
  return {
    content: [heading(t("undelivered")), list],
    async refresh() {
      const messages = await get("workspace/undelivered", { ...query, limit: pageSize + 1 }, signal);
      fill(list, undeliveredTable(messages.slice(0, pageSize)), h("div", { class: "pager" },
        messages.length > pageSize && link(`${t("older")} →`, "undelivered", { ...query, before: messages[pageSize - 1].id })));
    },
  };
}

const roomOf = (message) => ({ channel: message.channel, id: message.chat, title: message.title });

export function undeliveredTable(messages) {
  return table(messages, [
    [t("room"), (message) => [roomLink(roomOf(message)), aside(turnLink(message.turn))]],
    [t("message"), (message) => h("div", { class: "text clipped" }, message.text), "wide"],
    [t("why"), (message) => [h("div", { class: "text" }, message.error), aside(t("attempts", message.attempts), " · ", when(message.failedAt))]],
    ["", resend, "end"],
  ], t("noUndelivered"));
}

function resend(message) {
  return button(t("resend"), `resend ${message.id}`, () => confirm({
    title: t("resendTo", roomName(roomOf(message))), verb: t("resend"), content: h("pre", { tabindex: 0 }, message.text),
    async act() {
      await post(`workspace/undelivered/${message.id}/resend`);
      toast(t("resent"));
    },
  }));
}
