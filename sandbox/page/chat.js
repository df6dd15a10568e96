"use strict";

const maxUpload = 10 << 20;
const byId = (id) => document.getElementById(id);
const rows = new Map(); // by item id
const members = new Map(); // by folded name
let speaker;

// Strings among the children become text nodes, so chat text stays text.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

function member(name) {
  const key = name.normalize("NFKC").toLowerCase();
  if (!members.has(key)) {
    const added = { name, colour: members.size % 5 };
    added.button = button("member", () => speakAs(added), avatar(added), element("span", "", name));
    added.button.dataset.member = key;
    members.set(key, added);
    byId("members").append(added.button);
  }
  return members.get(key);
}

function avatar({ name, colour }) {
  const made = element("span", `avatar colour${colour}`, [...name][0].toUpperCase());
  made.ariaHidden = "true";
  return made;
}

function speakAs(chosen) {
  speaker = chosen;
  for (const each of members.values()) each.button.ariaPressed = String(each === chosen);
  byId("speaker").replaceChildren(avatar(chosen));
  byId("text").focus();
}

async function act(path, action) {
  let problem = "";
  try {
    const reply = await fetch(path, { method: "POST", body: JSON.stringify({ name: speaker.name, ...action }) });
    if (!reply.ok) problem = await reply.text();
  } catch {
    problem = words.offline;
  }
  byId("problem").textContent = problem;
  return !problem;
}

function fileView({ id, name, size, image }) {
  const href = `files/${id}`;
  if (image) return Object.assign(element("img", "picture"), { src: href, alt: name });
  const amount = size < 1024 ? `${size} B` : `${Math.ceil(size / 1024)} KiB`;
  return Object.assign(element("a", "file", element("strong", "", name), element("span", "small", amount)), { href, download: name });
}

function markdownView(html) {
  const view = element("div", "markdown");
  view.innerHTML = html; // The server rendered it, with no tag of the author's.
  for (const link of view.querySelectorAll("a")) {
    if (/^(https?|mailto):/i.test(link.getAttribute("href"))) Object.assign(link, { target: "_blank", rel: "noreferrer" });
    else link.removeAttribute("href");
  }
  return view;
}

function footerView(item) {
  const streaming = item.kind === "answer" && item.live;
  const buttons = (item.buttons ?? []).map((label, index) => {
    const look = streaming ? "stop" : index === 0 ? "primary" : "";
    return button(look, () => act("click", { card: item.id, button: index }), streaming ? words.stop : label);
  });
  const status = streaming ? words.working : item.status;
  if (status || buttons.length) return element("footer", "", status && element("span", "status", status), ...buttons);
}

function rowView(item) {
  if (item.kind === "advice") return element("p", "advice", item.advice[language]);
  const from = item.kind === "said" && member(item.name);
  const bubble = element("div", "bubble",
    from && element("span", "mention", "@qtag "), item.text,
    item.html && markdownView(item.html), item.file && fileView(item.file), footerView(item));
  const row = element("article", item.kind,
    from ? avatar(from) : Object.assign(element("img", "avatar"), { src: "icon.svg", alt: "" }),
    element("div", "body", element("div", "name", from ? from.name : "qtag", !from && element("span", "tag", words.bot)), bubble));
  row.classList.toggle("live", Boolean(item.live));
  row.classList.toggle("failed", Boolean(item.failed));
  return row;
}

function show(item) {
  const earlier = rows.get(item.id);
  if (item.kind === "reaction") {
    earlier?.querySelector(".reaction")?.remove();
    if (item.live) earlier?.querySelector(".body").append(element("span", "reaction", item.text));
    return;
  }
  const row = rowView(item);
  rows.set(item.id, row);
  byId("empty")?.remove();
  if (earlier) earlier.replaceWith(row);
  else byId("messages").append(row);
}

function showAgent(state) {
  byId("agent").className = state;
  byId("agent").textContent = words[state];
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result.split(";base64,").pop()), onerror: reject });
    reader.readAsDataURL(file);
  });
}

function showAttachment() {
  byId("attach").textContent = byId("file").files[0]?.name ?? words.attach;
}

async function send() {
  const text = byId("text").value, [chosen] = byId("file").files;
  if (!text.trim() && !chosen) return;
  byId("file").value = "";
  showAttachment();
  if (chosen?.size > maxUpload) {
    byId("problem").textContent = words.tooLarge;
    return;
  }
  byId("text").value = "";
  byId("scroller").scrollTop = 0; // the end, since the column is reversed
  const file = chosen && { name: chosen.name, content: await base64(chosen) };
  if (!(await act("say", { text, file }))) byId("text").value ||= text;
}

document.documentElement.lang = language;
document.title = `qtag ${words.sandbox}`;
for (const node of document.querySelectorAll("[data-word]")) node.textContent = words[node.dataset.word];
for (const node of document.querySelectorAll("[data-hint]")) node.placeholder = node.ariaLabel = words[node.dataset.hint];
speakAs(["Alice", "Bob"].map(member)[0]);

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  send();
};
byId("text").onkeydown = (event) => {
  // Enter also picks a candidate in a Chinese input method, which Safari marks only by 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  send();
};
byId("attach").onclick = () => byId("file").click();
byId("file").onchange = showAttachment;
byId("join").onsubmit = (event) => {
  event.preventDefault();
  const name = byId("newcomer").value.trim();
  byId("newcomer").value = "";
  if (name) speakAs(member(name));
};

const events = new EventSource("events");
events.onmessage = (event) => show(JSON.parse(event.data));
events.onerror = () => showAgent("offline");
events.addEventListener("practice", (event) => {
  const agent = event.data === "true" ? "practice" : "qwen";
  showAgent(agent);
  byId("ideas").replaceChildren(...[...words[`${agent}Ideas`], ...words.commandIdeas].map(([label, text]) =>
    Object.assign(button("idea", () => act("say", { text }), label), { title: text })));
});
