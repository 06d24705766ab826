"use strict";
// The item browser. Text enters the page only as text nodes, so no reply can become markup.

const PAGE_SIZE = 10;
const RIGHT_TO_LEFT = /[\p{Script=Hebrew}\p{Script=Arabic}]/gu;
const RIGHT_TO_LEFT_LANGUAGES = ["ar", "fa", "he", "ur"];

const byId = (id) => document.getElementById(id);
const words = JSON.parse(byId("words").textContent);
const counted = (n) => n.toLocaleString("en");
let data, matches, page;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// By share of letters, since a Hebrew reply may open with "B", and an English one may quote a Hebrew option.
function directionOf(text, share) {
  const letters = (text.match(/\p{L}/gu) ?? []).length;
  return (text.match(RIGHT_TO_LEFT) ?? []).length > share * letters ? "rtl" : "ltr";
}

function offer(id, choices) {
  const before = byId(id).value;
  byId(id).replaceChildren(new Option("All", ""), ...choices.map(([value, label]) => new Option(label, value)));
  byId(id).value = choices.some(([value]) => value === before) ? before : "";
}

function load() {
  data = JSON.parse(byId(`data-${byId("benchmark").value}`).textContent);
  for (const item of data.items) {
    item.text = [item.item_id, item.question, ...item.options, ...item.strata].join("\n").toLowerCase();
    item.replies = item.replies.map(([asking, outcome, read, rule, judged, before, passage, after]) => {
      const [model, condition] = data.askings[asking];
      return { model, condition, outcome, read, rule, judged, before, passage, after };
    });
  }
  const replies = data.items.flatMap((item) => item.replies);
  const occurring = (names, field) => Object.entries(names).filter(([name]) => replies.some((r) => r[field] === name));
  offer("model", [...new Set(data.askings.map(([model]) => model))].map((model) => [model, model]));
  offer("condition", occurring(words.conditions, "condition"));
  offer("outcome", occurring(words.outcomes, "outcome"));
  offer("language", Object.entries(data.languages));
  byId("invented").hidden = !data.invented;
  byId("sample").hidden = data.items.length === data.total;
  const share = `${counted(data.items.length)} of its ${counted(data.total)} items`;
  byId("sample").textContent = data.sampled
    ? `This is a seeded sample: ${share}, from those put to the most models, with translations kept together. ` +
      "The figures above use every reply."
    : `These are ${share}. No model was asked the others.`;
  filter();
}

function replyFilter() {
  const wanted = ["model", "condition", "outcome"].map((id) => [id, byId(id).value]).filter(([, value]) => value);
  return wanted.length ? (reply) => wanted.every(([field, value]) => reply[field] === value) : null;
}

function filter() {
  const fits = replyFilter();
  const language = byId("language").value;
  const search = byId("search").value.trim().toLowerCase();
  matches = data.items.filter(
    (item) => (!language || item.language === language) && item.text.includes(search) && (!fits || item.replies.some(fits)),
  );
  show(0);
}

function show(number) {
  page = number;
  const first = page * PAGE_SIZE;
  const shown = matches.slice(first, first + PAGE_SIZE);
  byId("list").replaceChildren(...shown.map(itemCard));
  byId("count").textContent = shown.length
    ? `Items ${counted(first + 1)}–${counted(first + shown.length)} of ${counted(matches.length)}`
    : "No item fits these filters.";
  for (const button of document.querySelectorAll("[data-turn]")) {
    const next = page + Number(button.dataset.turn);
    button.disabled = next < 0 || next * PAGE_SIZE >= matches.length;
  }
  revealPassages(byId("list"));
}

// A long reply scrolls in its box, and the passage that decided is often at its end.
function revealPassages(within) {
  const places = [...within.querySelectorAll(".said mark")].map((mark) => {
    const box = mark.parentNode;
    return [box, mark.offsetTop + mark.offsetHeight > box.clientHeight ? mark.offsetTop - 44 : 0];
  });
  for (const [box, top] of places) box.scrollTop = top;
}

function itemCard(item) {
  const fits = replyFilter() ?? (() => true);
  const others = item.replies.filter((reply) => !fits(reply));
  const about = [data.languages[item.language], ...item.strata].join(" · ");
  const exchange = element(
    "div",
    { className: "exchange" },
    question(item),
    ...replyGroups(item, item.replies.filter(fits)),
    others.length && otherReplies(item, others),
  );
  return element(
    "article",
    { className: "card item" },
    element("p", { className: "note" }, element("code", {}, item.item_id), ` · ${about}`),
    element("div", { className: "asked" }, pictures(item), exchange),
  );
}

function otherReplies(item, replies) {
  const details = element("details", {}, element("summary", {}, `Other replies (${replies.length})`));
  const fill = () => {
    details.append(...replyGroups(item, replies));
    revealPassages(details);
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

function pictures(item) {
  if (!item.image_required && !item.images.length) return null;
  const absent = () => element("p", { className: "absent note" }, "The image is not available.");
  const holder = element("div", { className: "pictures" }, !item.images.length && absent());
  for (const sha256 of item.images) {
    const src = data.images[sha256];
    const onclick = () => holder.classList.toggle("large");
    holder.append(src ? element("img", { src, alt: "The question's image", title: sha256, onclick }) : absent());
  }
  return holder;
}

function question(item) {
  const keys = item.answer.split(",");
  const options = item.options.map((text, n) => {
    const letter = String.fromCharCode(65 + n);
    const isKey = keys.includes(letter);
    return element(
      "li",
      { className: isKey ? "is-key" : "" },
      element("b", {}, letter),
      element("span", { dir: directionOf(text, 0) }, text),
      isKey && element("span", { className: "tag good", lang: "en" }, "key"),
    );
  });
  const tolerance = item.tolerance === null ? "" : ` ± ${item.tolerance}`;
  const key = [element("span", {}, item.answer + tolerance), element("span", { className: "tag good" }, "key")];
  const dir = RIGHT_TO_LEFT_LANGUAGES.includes(item.language) ? "rtl" : directionOf(item.question, 0.3);
  return element(
    "div",
    { className: "question", lang: item.language, dir },
    element("p", {}, item.question),
    element("ul", {}, ...(options.length ? options : [element("li", { className: "is-key" }, ...key)])),
  );
}

function replyGroups(item, replies) {
  return Object.entries(words.conditions).flatMap(([condition, title]) => {
    const cards = replies.filter((reply) => reply.condition === condition).map((reply) => replyCard(item, reply));
    return cards.length ? [element("h4", {}, title), element("div", { className: "replies" }, ...cards)] : [];
  });
}

function replyCard(item, reply) {
  const text = reply.before + reply.passage + reply.after;
  const lang = /[^\p{ASCII}]/u.test(text) ? item.language : "en";
  const passage = reply.passage && element("mark", {}, reply.passage);
  const notes = [
    reply.read && `Read as “\u2068${reply.read}\u2069”`,
    reply.rule && `rule: ${reply.rule}`,
    reply.judged && `the judge: ${words.outcomes[reply.judged].toLowerCase()}`,
  ];
  const outcome = element("span", {}, element("i", { className: "swatch" }), words.outcomes[reply.outcome]);
  return element(
    "div",
    { className: `reply ${reply.outcome}` },
    element("header", {}, element("b", {}, reply.model), outcome),
    element("div", { className: "said", lang, dir: directionOf(text, 0.4) }, reply.before, passage, reply.after),
    element("small", {}, notes.filter(Boolean).join(" · ")),
  );
}

byId("filters").addEventListener("input", (event) => (event.target.id === "benchmark" ? load() : filter()));
for (const button of document.querySelectorAll("[data-turn]")) {
  button.addEventListener("click", () => {
    show(page + Number(button.dataset.turn));
    byId("filters").scrollIntoView();
  });
}
for (const link of document.querySelectorAll("[data-browse]")) {
  link.addEventListener("click", () => {
    byId("benchmark").value = link.dataset.browse;
    load();
  });
}
load();
