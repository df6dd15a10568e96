// Who did what. Results hold still while they are read: searching again brings newer rows.
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { number, stamp, t } from "./language.js";
import { aside, button, channelFilter, confirm, field, filters, heading, notice, pageSize, roomLink, table, textFilter, turnLink, who } from "./widgets.js";

const families = ["task", "tool", "approval", "message", "command", "job", "budget", "pause", "delivery", "memory_changed", "webhook"];
const instant = (local) => local && new Date(local).toISOString();

export function auditPage({ query, status, signal }) {
  const [proof, list, foot] = [h("div", { id: "proof", role: "status" }), h("div"), h("div", { class: "pager" })];
  const rows = [];
  const titles = {};
  let next;
  let searching;

  // Each request reads a bounded stretch of the trail, so a rare word takes several.
  async function search() {
    const wanted = rows.length + pageSize;
    let stopped = false;
    const stop = button(t("stop"), "continue", () => (stopped = true));
    const parameters = { ...query, since: instant(query.since), until: instant(query.until) };
    do {
      const page = await get("workspace/audit", { ...parameters, before: next, limit: wanted - rows.length }, signal);
      rows.push(...page.rows);
      Object.assign(titles, page.titles);
      next = page.next;
      if (rows.length > 0 || !next) fill(list, results(rows, titles));
      if (!stop.isConnected) fill(foot, h("span", { class: "aside" }), stop);
      foot.firstChild.textContent = next ? t("searchedTo", number(next)) : "";
    } while (next && rows.length < wanted && !stopped);
    fill(foot, next && [aside(t("searchedTo", number(next))), button(t("continue"), "continue", search)]);
  }

  function verify() {
    return confirm({
      title: t("verify"), verb: t("verify"),
      content: [h("p", null, t("verifyHelp")), field(t("earlierHead"), h("input", { name: "head" }))],
      async act(form) {
        fill(proof);
        const { rows, pruned, head } = await get("workspace/audit/verify", form, signal);
        fill(proof, notice("good", t("whole", number(rows), number(pruned)), " ", h("code", null, head)));
      },
    });
  }

  return {
    content: [
      heading(t("audit"), button(t("verify"), "verify", verify)), proof,
      filters("audit", {},
        textFilter(t("words"), "text", query, { type: "search" }), textFilter(t("room"), "room", query, { placeholder: t("titleOrId") }),
        channelFilter(query, status), textFilter(t("memberId"), "member", query), textFilter(t("kind"), "kind", query, { list: "families" }),
        textFilter(t("reference"), "turn", query, { placeholder: "T42" }),
        textFilter(t("since"), "since", query, { type: "datetime-local" }), textFilter(t("until"), "until", query, { type: "datetime-local" })),
      h("datalist", { id: "families" }, families.map((value) => h("option", { value }))),
      list, foot,
    ],
    refresh() {
      searching ??= search().catch((error) => fill(foot, notice("bad", error.message)));
    },
  };
}

function results(rows, titles) {
  return table(rows, [
    [t("time"), (row) => [stamp(row.at), aside(`#${row.seq}`)], "whole"],
    [t("kind"), (row) => [h("code", null, row.kind), aside(row.reason)], "whole"],
    [t("room"), (row) => (row.chat ? roomLink({ channel: row.channel, id: row.chat, title: titles[`${row.channel}/${row.chat}`] }) : row.channel)],
    [t("member"), (row) => row.member && [who(row.member), aside(row.member.id)]],
    [t("reference"), (row) => turnLink(row.turn)],
    [t("detail"), (row) => [
      h("div", { class: "text" }, row.detail),
      row.facts && h("details", null, h("summary", null, t("facts")), h("pre", null, JSON.stringify(row.facts, null, 2))),
    ], "wide"],
  ], t("noMatch"));
}
