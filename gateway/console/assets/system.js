// Channels, agents, pauses and replicas.
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { number, t } from "./language.js";
import { pauseButton, targetName, targetOf } from "./pause.js";
import { aside, badge, heading, link, notice, roomLink, section, table, when, who } from "./widgets.js";

const failing = (agent) => agent.crashLoop || (agent.state !== "ready" && agent.lastError);

/** What stops whole channels, for the top of every page. */
export function alarms(status) {
  const alarm = (tone, text) => notice(tone, text, " ", link(t("system"), "system"));
  return [
    ...status.channels.filter((channel) => channel.link === "down" || channel.problem).map((channel) => alarm("bad", t("linkDown", channel.channel))),
    ...status.agents.filter(failing).map((agent) => alarm("bad", t("agentFailing", agent.channels.join(", ")))),
    ...status.pauses.filter((pause) => !pause.chat).map((pause) => alarm("warn", t("isPaused", targetName(targetOf(pause))))),
  ];
}

export function systemPage({ signal }) {
  const content = h("div");
  return {
    content,
    async refresh(status) {
      const replicas = await get("workspace/replicas", {}, signal);
      fill(content,
        heading(t("system"), pauseButton({}, status)),
        status.startedAt && h("p", { class: "subtitle" }, h("span", null, t("started"), " ", when(status.startedAt), ` · PID ${status.pid}`)),
        section(t("channels"), channels(status)),
        section(t("agents"), agents(status)),
        section(t("pauses"), pauses(status)),
        replicas.length > 0 && section(t("replicas"), table(replicas, [
          [t("replica"), (replica) => [h("code", null, replica.id), " ", replica.self && badge(t("thisOne"), "info")]],
          [t("rooms"), (replica) => link(number(replica.rooms), "rooms", { owner: replica.id }), "end"],
          [t("started"), (replica) => when(replica.joinedAt), "end"],
        ])));
    },
  };
}

function channels(status) {
  const tones = { up: "good", connecting: "warn" };
  const count = (name) => [t(name), (channel) => number(channel[name]), "end"];
  return table(status.channels, [
    [t("channel"), (channel) => link(channel.channel, "rooms", { channel: channel.channel })],
    [t("link"), (channel) => [badge(t(channel.link), tones[channel.link] ?? "bad"), aside(channel.problem)]],
    ...["rooms", "running", "waiting", "unsent", "undelivered"].map(count),
    [t("calls"), (channel) => number(channel.calls) + (channel.callQuota ? ` / ${number(channel.callQuota)}` : ""), "end"],
    ["", (channel) => pauseButton({ channel: channel.channel }, status), "end"],
  ], t("none"));
}

function agents(status) {
  return table(status.agents, [
    [t("channels"), (agent) => [agent.channels.join(", "), aside(agent.agent)]],
    [t("now"), (agent) => badge(t(agent.crashLoop ? "crashLoop" : agent.state), failing(agent) ? "bad" : agent.state === "ready" ? "good" : "warn")],
    [t("lastError"), (agent) => h("div", { class: "text" }, agent.lastError), "wide"],
    [t("sessions"), (agent) => number(agent.sessions), "end"],
    [t("restarts"), (agent) => number(agent.restarts), "end"],
  ], t("none"));
}

function pauses(status) {
  return table(status.pauses, [
    [t("paused"), (pause) => (pause.chat ? [roomLink(targetOf(pause)), aside(pause.channel)] : targetName(targetOf(pause)))],
    [t("from"), (pause) => who(pause.by)],
    [t("note"), (pause) => h("div", { class: "text" }, pause.note), "wide"],
    [t("since"), (pause) => when(pause.since), "end"],
    ["", (pause) => pauseButton(targetOf(pause), status), "end"],
  ], t("noPauses"));
}
