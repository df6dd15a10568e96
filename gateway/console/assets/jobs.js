// Scheduled prompts, and how each last went.
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { stamp, t } from "./language.js";
import {
  aside, badge, button, channelFilter, choice, confirm, field, filters, heading, pager, pageSize, paging, roomLink, table, textFilter, toast, turnLink, when, who,
} from "./widgets.js";

const tones = { ok: "good", error: "bad", skipped: "warn" };

export function jobsPage({ query, status, reasons, signal }) {
  const list = h("div");
  return {
    content: [
      heading(t("jobs"), button(t("addJob"), "add-job", () => add(query, status), "primary")),
      filters("jobs", {}, textFilter(t("room"), "room", query, { placeholder: t("titleOrId") }), channelFilter(query, status)),
      list,
    ],
    async refresh() {
      const jobs = await get("workspace/jobs", { ...query, ...paging(query) }, signal);
      fill(list, table(jobs.slice(0, pageSize), [
        [t("job"), (job) => [h("bdi", null, job.label), aside(h("code", null, job.id), job.createdBy && [" · ", who(job.createdBy)])]],
        [t("room"), (job) => roomLink(job.room)],
        [t("schedule"), (job) => [job.recurring ? h("code", null, job.cron) : t("once"), aside(job.zone, job.workdays && ` · ${t("workdays")}`)]],
        [t("nextRun"), (job) => (job.enabled ? [when(job.nextAt), job.nextAt && aside(stamp(job.nextAt))] : badge(t("disabled")))],
        [t("lastRun"), (job) => job.lastStatus && [
          badge(t(job.lastStatus), tones[job.lastStatus]), " ", turnLink(job.lastTurn), aside(job.lastError || reasons[job.lastReason] || job.lastReason),
        ]],
        ["", (job) => h("div", { class: "tools" }, change(job, "run"), change(job, job.enabled ? "disable" : "enable"), change(job, "cancel", "danger")), "end"],
      ], t("noJobs")), pager("jobs", query, jobs));
    },
  };
}

function change(job, verb, style) {
  return button(t(verb), `${verb} ${job.id}`, () => confirm({
    title: `${t(verb)} · ${job.label}`, verb: t(verb), style,
    content: [h("pre", { tabindex: 0 }, job.prompt), job.allow && [h("p", null, t("mayRun")), h("pre", null, job.allow.join("\n"))]],
    async act() {
      await post(`workspace/jobs/${job.id}/${verb}`);
      toast(t("done"));
    },
  }), style);
}

function add(query, status) {
  return confirm({
    title: t("addJob"), verb: t("addJob"),
    content: [
      field(t("channel"), choice("channel", query.channel, status.channels.map(({ channel }) => [channel, channel]))),
      textFilter(t("room"), "room", query, { required: true, placeholder: t("titleOrId") }),
      field(t("schedule"), h("input", { name: "when", required: true, placeholder: "0 9 * * 1-5  |  @once 2027-03-01 09:00  |  @in 30m" })),
      field(t("prompt"), h("textarea", { name: "prompt", required: true, rows: 4 })),
    ],
    act: (form) => post("workspace/jobs", form),
  });
}
