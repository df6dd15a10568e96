// The parts that pages share.
import { address, fill, h } from "./dom.js";
import { relative, stamp, t } from "./language.js";
import { inline } from "./markdown.js";

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
export const aside = (...content) => h("div", { class: "aside" }, content);
export const empty = (text) => h("p", { class: "empty" }, text);
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, content);
export const when = (time) => time && h("time", { datetime: time, title: stamp(time) }, relative(time));
export const link = (text, page, parameters) => h("a", { href: address(page, parameters), "data-key": address(page, parameters) }, text);
export const heading = (title, ...tools) => h("div", { class: "heading" }, h("h1", null, title), h("div", { class: "tools" }, tools));
export const section = (title, ...content) => h("section", null, h("h2", null, title), content);
export const field = (label, control) => h("label", { class: "field" }, h("span", null, label), control);

/** Anyone can take any name, so the id is always at hand. */
export const who = (member) => member && h("bdi", { title: member.id }, member.name || member.id);

export const place = (room) => ({ channel: room.channel, room: room.id });
export const roomName = (room) => room.title || room.peer || room.id;
export const roomLink = (room) => link(h("bdi", null, roomName(room)), "why", { channel: room.channel, about: room.id });
export const turnLink = (id) => (id ? link(`T${id}`, "why", { about: `T${id}` }) : "");

/** Each column is [title, cell(row), class]. */
export function table(rows, columns, otherwise) {
  if (rows.length === 0) return empty(otherwise);
  columns = columns.filter(Boolean);
  return h("div", { class: "card scrolls" }, h("table", null,
    h("thead", null, h("tr", null, columns.map(([title, , style]) => h("th", { scope: "col", class: style }, title)))),
    h("tbody", null, rows.map((row) => h("tr", null, columns.map(([, cell, style]) => h("td", { class: style }, cell(row))))))));
}

export function toast(text, tone = "good") {
  const message = notice(tone, inline(text));
  document.querySelector("#toasts")?.replaceChildren(message);
  setTimeout(() => message.remove(), tone === "good" ? 4000 : 12_000);
}

/** A button that runs once at a time, reports a failure, and then has the page read afresh. */
export function button(label, key, run, style = "") {
  let busy = false;
  return h("button", { type: "button", class: style, "data-key": key, async onclick() {
    if (busy) return;
    busy = true;
    try {
      await run();
    } catch (error) {
      toast(error.message, "bad");
    }
    busy = false;
    dispatchEvent(new Event("stale"));
  } }, label);
}

/**
 * Asks before acting, since a live list can move under the pointer. The dialog
 * stays open, with what was typed, until act succeeds or the reader gives up.
 */
export function confirm({ title, content, verb, style = "primary", act }) {
  const problem = h("div", { role: "alert" });
  const submit = h("button", { type: "submit", class: style }, verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, t("back"));
  const form = h("form", { async onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await act(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      fill(problem, notice("bad", inline(error.message)));
      submit.disabled = false;
    }
  } }, h("h2", { id: "question" }, title), content, problem, h("div", { class: "tools" }, cancel, submit));
  const dialog = h("dialog", { "aria-labelledby": "question" }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.remove())));
}

/** A form whose fields become the page's address. */
export function filters(page, kept, ...fields) {
  return h("form", { class: "filters", onsubmit(event) {
    event.preventDefault();
    go(address(page, { ...kept, ...Object.fromEntries(new FormData(event.target)) }));
  } }, fields, h("button", { type: "submit" }, t("show")));
}

export function go(hash) {
  if (location.hash === hash) dispatchEvent(new Event("hashchange"));
  else location.hash = hash;
}

export const textFilter = (label, name, query, more) => field(label, h("input", { name, value: query[name], ...more }));

export function choice(name, value, options, more) {
  return h("select", { name, ...more }, options.map(([option, text]) => h("option", { value: option, selected: option === value }, text)));
}

export function channelFilter(query, status) {
  const names = status.channels.map(({ channel }) => [channel, channel]);
  return field(t("channel"), choice("channel", query.channel, [["", t("all")], ...names], { onchange: (event) => event.target.form.requestSubmit() }));
}

export const pageSize = 50;

/** What to ask for: one row more than a page, to learn whether another follows. */
export const paging = (query) => ({ offset: query.offset, limit: pageSize + 1 });

export function pager(page, query, rows) {
  const offset = Number(query.offset ?? 0);
  return h("div", { class: "pager" },
    offset > 0 && link(`← ${t("previous")}`, page, { ...query, offset: Math.max(offset - pageSize, 0) }),
    rows.length > pageSize && link(`${t("next")} →`, page, { ...query, offset: offset + pageSize }));
}
