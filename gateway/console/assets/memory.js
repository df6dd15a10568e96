// A room's memory. A save names the revision that the draft began from, so it
// cannot replace a change that the editor has not shown.
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./language.js";
import { button, channelFilter, filters, heading, link, notice, place, roomLink, roomName, table, textFilter, toast, when } from "./widgets.js";

// Unsaved edits by room. They outlast a change of page or language, and a session that runs out.
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

export function memoryPage(context) {
  return context.query.room ? editor(context) : chooser(context);
}

function chooser({ query, status, signal }) {
  const list = h("div");
  return {
    content: [heading(t("memory")), filters("memory", {}, textFilter(t("titleOrId"), "search", query, { type: "search" }), channelFilter(query, status)), list],
    async refresh() {
      fill(list, table(await get("workspace/rooms", { ...query, limit: 20 }, signal), [
        [t("room"), (room) => link(h("bdi", null, roomName(room)), "memory", place(room))],
        [t("channel"), (room) => room.channel],
        [t("active"), (room) => when(room.activeAt), "end"],
      ], t("noMatch")));
    },
  };
}

function editor({ query, signal }) {
  const title = h("span");
  const conflict = h("div", { id: "conflict", role: "alert" });
  const text = h("textarea", { id: "memory", rows: 18, spellcheck: "false", disabled: true, "aria-label": t("memory"), oninput: keepDraft });
  const read = () => get("workspace/rooms/memory", query, signal);
  let key; // names the room, however the address did
  let base; // the stored memory that the text began from

  function keepDraft() {
    if (text.value === base.content.replace(/\r\n?/g, "\n")) drafts.delete(key);
    else drafts.set(key, { base, text: text.value });
  }

  function show(stored) {
    key = JSON.stringify(place(stored.room));
    const draft = drafts.get(key) ?? { base: stored, text: stored.content };
    base = draft.base;
    if (text.value !== draft.text) text.value = draft.text;
    text.disabled = false;
    fill(title, t("memory"), " · ", roomLink(stored.room));
    fill(conflict, stored.revision !== base.revision && [
      notice("warn", t("memoryChanged")),
      h("pre", { tabindex: 0 }, stored.content),
      h("div", { class: "tools" }, button(t("haveMerged"), `merged ${stored.revision}`, () => {
        base = stored;
        keepDraft();
        show(stored);
      })),
    ]);
  }

  async function save() {
    const content = text.value;
    try {
      base = await post("workspace/rooms/memory", { ...place(base.room), mode: "replace", content, revision: base.revision });
    } catch (error) {
      if (error.status === 409 && (await read()).revision !== base.revision) error.message = t("notSaved");
      throw error;
    }
    if (text.value === content) drafts.delete(key);
    else keepDraft(); // Typing went on meanwhile.
    toast(t("saved"));
  }

  return {
    content: [
      heading(title, button(t("discard"), "discard", () => drafts.delete(key)), button(t("save"), "save", save, "primary")),
      h("p", { class: "subtitle" }, t("memoryHelp")),
      h("div", { class: "editor" }, text, conflict),
    ],
    async refresh() {
      const began = base;
      const stored = await read();
      if (base === began) show(stored); // Otherwise a save has overtaken the read.
    },
  };
}
