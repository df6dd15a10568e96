// The frame: signing in, finding the page for an address, and keeping it live.
//
// A page is a function of { query, status, reasons, signal } that returns its
// content and a refresh(status), which is called at once and after each change.
import { follow, get, session, signedIn, signIn, signOut } from "./api.js";
import { address, fill, h } from "./dom.js";
import { language, number, switchLanguage, t } from "./language.js";
import { badge, button, choice, field, go, notice } from "./widgets.js";
import { approvalsPage } from "./approvals.js";
import { auditPage } from "./audit.js";
import { jobsPage } from "./jobs.js";
import { memoryPage } from "./memory.js";
import { roomsPage } from "./rooms.js";
import { spendPage } from "./spend.js";
import { alarms, systemPage } from "./system.js";
import { undeliveredPage } from "./undelivered.js";
import { whyPage } from "./why.js";

const menu = new Map(Object.entries({
  rooms: roomsPage, approvals: approvalsPage, undelivered: undeliveredPage, jobs: jobsPage,
  memory: memoryPage, spend: spendPage, audit: auditPage, system: systemPage,
}));
const pages = new Map([...menu, ["why", whyPage]]);

let running = new AbortController();

function start() {
  running.abort();
  running = new AbortController();
  document.documentElement.lang = language() === "zh" ? "zh-Hans" : "en";
  document.documentElement.dataset.theme = localStorage.getItem("qtag.theme") ?? "auto";
  if (signedIn()) showConsole(running.signal);
  else showLogin();
}

const brand = () => h("div", { class: "brand" }, h("img", { src: "assets/icon.svg", alt: "" }), "qtag");

function preferences() {
  const themes = ["auto", "light", "dark"].map((theme) => [theme, t(theme)]);
  return [
    h("button", { type: "button", id: "language", onclick() {
      switchLanguage();
      start();
      document.querySelector("#language").focus();
    } }, t("otherLanguage")),
    choice("theme", document.documentElement.dataset.theme, themes, { "aria-label": t("theme"), onchange({ target }) {
      localStorage.setItem("qtag.theme", (document.documentElement.dataset.theme = target.value));
    } }),
  ];
}

function showLogin() {
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const problem = h("div", { role: "alert" });
  document.title = "qtag";
  document.body.replaceChildren(h("main", { class: "login" },
    h("form", { class: "card", onsubmit(event) {
      event.preventDefault();
      signIn(token.value).catch((error) => fill(problem, notice("bad", error.status === 401 ? t("wrongToken") : error.message)));
    } }, brand(), field(t("token"), token), problem, h("button", { type: "submit", class: "primary" }, t("signIn"))),
    h("div", { class: "tools" }, preferences())));
  token.focus();
}

function showConsole(signal) {
  const nav = h("nav", { "aria-label": t("pages") });
  const live = h("span", { id: "live", role: "status" });
  const banner = h("div", { role: "status" });
  const main = h("main", { tabindex: -1 });
  const ask = h("input", { id: "ask", type: "search", required: true, placeholder: t("ask"), "aria-label": t("ask") });
  document.body.replaceChildren(h("div", { class: "frame" },
    h("aside", null, h("button", { class: "skip", onclick: () => main.focus() }, t("skip")), brand(), nav,
      h("div", { class: "tools" }, preferences(), button(t("signOut"), "sign-out", signOut))),
    h("div", { class: "content" },
      h("header", null, h("form", { role: "search", onsubmit(event) {
        event.preventDefault();
        go(address("why", { about: ask.value.trim() }));
        ask.value = "";
      } }, ask, h("kbd", null, "/")), live),
      banner, main),
    h("div", { id: "toasts", role: "status" })));

  const view = new View({ nav, banner, main });
  signal.addEventListener("abort", () => view.leaving.abort());
  addEventListener("hashchange", () => view.open(), { signal });
  addEventListener("stale", () => view.refresh(), { signal });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select, dialog")) return;
    event.preventDefault();
    ask.focus();
  }, { signal });
  view.open();

  // A browser allows a server six connections, so a hidden tab gives its stream up.
  let following;
  function followIfVisible() {
    following?.abort();
    following = new AbortController();
    if (document.hidden) return;
    follow({
      signal: AbortSignal.any([signal, following.signal]),
      onChange: () => view.refreshSoon(),
      onLink: (up) => fill(live, badge(t(up ? "live" : "offline"), up ? "good" : "bad")),
    });
  }
  addEventListener("visibilitychange", followIfVisible, { signal });
  followIfVisible();
}

/** The page that is open, and the parts of the frame that change with the gateway. */
class View {
  leaving = new AbortController();
  #frame; #name; #query; #page; #reasons; #timer;
  #queue = Promise.resolve();
  #queued = false;

  constructor(frame) {
    this.#frame = frame;
  }

  open() {
    this.leaving.abort();
    this.leaving = new AbortController();
    const [name, query] = location.hash.slice(1).split(/\?(.*)/s);
    this.#name = pages.has(name) ? name : "rooms";
    this.#query = Object.fromEntries(new URLSearchParams(query));
    this.#page = null;
    this.refresh();
  }

  /** However busy the gateway, this reads at most twice a second. */
  refreshSoon() {
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      this.refresh();
    }, 500);
  }

  /** Reads run one at a time, so an old answer never replaces a newer one. */
  refresh() {
    if (this.#queued || this.leaving.signal.aborted) return;
    this.#queued = true;
    this.#queue = this.#queue.then(() => {
      this.#queued = false;
      return this.#read(this.leaving.signal);
    });
  }

  async #read(signal) {
    let troubles = [];
    try {
      this.#reasons ??= await get("workspace/reasons", { language: language() }, signal);
      const [status, approvals] = await Promise.all([get("status", {}, signal), get("workspace/approvals", {}, signal)]);
      signal.throwIfAborted();
      troubles = alarms(status);
      this.#showMenu({ approvals: approvals.length, undelivered: status.channels.reduce((sum, c) => sum + c.undelivered, 0) });
      this.#page ??= this.#showPage({ query: this.#query, status, reasons: this.#reasons, signal });
      await this.#page.refresh(status);
    } catch (error) {
      troubles.push(notice("bad", error instanceof TypeError ? t("unreachable", error.message) : error.message));
    }
    if (!signal.aborted) fill(this.#frame.banner, troubles);
  }

  #showMenu(counts) {
    const current = this.#name === "why" ? "rooms" : this.#name;
    fill(this.#frame.nav, [...menu.keys()].map((name) =>
      h("a", { href: address(name), "data-key": name, "aria-current": name === current && "page" },
        t(name), counts[name] > 0 && badge(number(counts[name]), name === "approvals" ? "warn" : "bad"))));
  }

  #showPage(context) {
    const { main } = this.#frame;
    const page = pages.get(this.#name)(context);
    const control = main.contains(document.activeElement) && document.activeElement.name;
    const moved = main.hasChildNodes();
    main.replaceChildren(h("div", { id: `page-${this.#name}` }, page.content));
    document.title = `${t(this.#name)} · qtag`;
    if (moved) (main.querySelector(`[name="${control}"]`) ?? main).focus({ preventScroll: true });
    scrollTo(0, 0);
    return page;
  }
}

session.addEventListener("change", start);
start();
