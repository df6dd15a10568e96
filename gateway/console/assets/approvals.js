// Requests that wait for a person.
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./language.js";
import { blocks } from "./markdown.js";
import { aside, badge, button, confirm, empty, field, heading, roomLink, roomName, toast, turnLink, when, who } from "./widgets.js";

export function approvalsPage({ signal }) {
  const list = h("div");
  return {
    content: [heading(t("approvals")), list],
    async refresh() {
      const requests = await get("workspace/approvals", {}, signal);
      fill(list, requests.length > 0 ? approvalCards(requests) : empty(t("noApprovals")));
    },
  };
}

export function approvalCards(requests) {
  return requests.map((request) => h("article", { class: "card request" },
    h("div", { class: "heading" },
      h("div", null, badge(request.id, "warn"), " ", roomLink(request.room),
        aside(request.askers?.map((asker) => [who(asker), " · "]), turnLink(request.turn), " · ", t("expires"), " ", when(request.expiresAt),
          request.needed > 1 && ` · ${t("votes", request.votes?.length ?? 0, request.needed)}`)),
      h("div", { class: "tools" }, vote(request, "deny", "danger"), vote(request, "approve", "primary"))),
    whole(request)));
}

/** All of what would run. */
const whole = (request) => blocks(request.detail || request.summary);

function vote(request, choice, style) {
  const answering = choice === "approve" && request.question;
  const verb = t(answering ? "answer" : choice);
  return button(verb, `${choice} ${request.id}`, () => confirm({
    title: `${verb} ${request.id} · ${roomName(request.room)}`, verb, style,
    content: [whole(request), answering && field(t("answer"), h("input", { name: "answer", required: true, autofocus: true }))],
    async act(form) {
      await post(`workspace/approvals/${request.id}/${choice}`, form);
      toast(t("decided", request.id));
    },
  }), style);
}
