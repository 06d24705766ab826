"use strict";
// An item's card. Text enters the page only as text nodes, so no reply can become markup.

const RIGHT_TO_LEFT = /[\p{Script=Hebrew}\p{Script=Arabic}]/gu;
const RIGHT_TO_LEFT_LANGUAGES = ["ar", "fa", "he", "ur"];
const LONG_REPLY = 300;

const byId = (id) => document.getElementById(id);
const words = JSON.parse(byId("words").textContent);
const pictures = JSON.parse(byId("pictures").textContent);
const counted = (n) => n.toLocaleString("en");
const quoted = (text) => `“\u2068${text}\u2069”`;
const textOf = (reply) => reply.before + reply.passage + reply.after;
const address = (view) => `#items?${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const tag = (tone, text) => element("span", { className: `tag ${tone}`, lang: "en", dir: "ltr" }, text);

// By share of letters, since a Hebrew reply may open with "B", and an English one may quote a Hebrew option.
function directionOf(text, share) {
  const letters = (text.match(/\p{L}/gu) ?? []).length;
  return (text.match(RIGHT_TO_LEFT) ?? []).length > share * letters ? "rtl" : "ltr";
}

// `shown` are the replies that the filters ask for. The rest of the first run's are folded away.
function itemCard(data, item, shown) {
  const others = item.replies.filter((reply) => !reply.night && !shown.includes(reply));
  const exchange = element(
    "div",
    { className: "exchange" },
    question(item),
    ...item.reviews.map(review),
    ...replyGroups(item, shown),
    others.length && otherReplies(item, others),
  );
  return element(
    "article",
    { className: "card item" },
    heading(data, item),
    element("div", { className: "asked" }, picturesOf(item), exchange),
  );
}

function heading(data, item) {
  const link = (to, text) => element("a", { href: address({ benchmark: data.name, item: to.item_id }) }, text);
  const translations = data.pairs.get(item.pair).filter((other) => other !== item);
  const { condition, answered, right } = item.tally;
  const models = answered > 1 ? `${answered} models` : "1 model";
  const agreed = item.models_agreed > 1 || item.suspect ? `; ${item.models_agreed} said ${quoted(item.agreed_answer)}` : "";
  const detail = condition ? ` (${words.conditions[condition].toLowerCase()})` : agreed;
  return element(
    "header",
    { className: "note" },
    link(item, element("code", {}, item.item_id)),
    answered && element("b", {}, `${right} of ${models} right${detail}`),
    item.suspect && tag("warn", "suspect key"),
    element("span", {}, [data.languages[item.language], ...item.strata].join(" · ")),
    ...translations.map((other) => link(other, `In ${data.languages[other.language]}`)),
  );
}

function picturesOf(item) {
  if (!item.image_required && !item.images.length) return null;
  const absent = (text = "The image is not available.") => element("p", { className: "absent note" }, text);
  const holder = element("div", { className: "pictures" }, !item.images.length && absent());
  const onclick = () => {
    const large = holder.classList.toggle("large");
    for (const button of holder.querySelectorAll("button")) button.setAttribute("aria-pressed", large);
  };
  for (const [n, sha256] of item.images.entries()) {
    const picture = pictures[sha256];
    const name = item.images.length > 1 ? `Image ${n + 1}` : "The question's image";
    if (!picture) {
      holder.append(absent(`${name} is not available.`));
      continue;
    }
    const [[width, height], sent] = [picture.size, picture.sent.join(" × ")];
    const size = width === picture.sent[0] ? `${sent} pixels` : `${width} × ${height} pixels, reduced from ${sent}`;
    const button = element("button", { onclick, ariaPressed: "false" }, element("img", { src: picture.url, alt: name, width, height }));
    const hint = element("span", { className: "screen" }, " Select it for its full size.");
    holder.append(element("figure", {}, button, element("figcaption", { className: "note" }, `${name}: ${size}.`, hint)));
  }
  if (item.more_images) holder.append(absent(`${item.more_images} more images are left out.`));
  return holder;
}

// `<image 2>` stands where the model was shown the second image.
function withPlaceholders(text) {
  return text.split(/<image (\d+)>/).map((part, n) => (n % 2 ? tag("", `Image ${part}`) : part));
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
      element("span", { dir: directionOf(text, 0) }, ...withPlaceholders(text)),
      isKey && tag("good", "key"),
    );
  });
  const openKey = element("li", { className: "is-key" }, element("span", {}, item.answer), tag("good", "key"));
  const dir = RIGHT_TO_LEFT_LANGUAGES.includes(item.language) ? "rtl" : directionOf(item.question, 0.3);
  return element(
    "div",
    { className: "question", lang: item.language, dir },
    item.context && element("p", { className: "context" }, ...withPlaceholders(item.context)),
    element("p", {}, ...withPlaceholders(item.question)),
    element("ul", {}, ...(options.length ? options : [openKey])),
  );
}

function review([verdict, subject, note]) {
  const ofKey = { keep: "keeps the key", change: `corrects the key to ${quoted(subject)}`, exclude: "excludes this question" };
  const said = ofKey[verdict] ?? `marks ${quoted(subject)} as ${words.outcomes[verdict].toLowerCase()}`;
  return element("p", { className: "notice plain review" }, element("b", {}, `A reviewer ${said}. `), element("bdi", {}, note));
}

function otherReplies(item, replies) {
  const details = element("details", { className: "screen" }, element("summary", {}, `Other replies (${replies.length})`));
  const fill = () => {
    details.append(...replyGroups(item, replies));
    revealPassages(details);
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

function replyGroups(item, replies) {
  const titleOf = (reply) => words.conditions[reply.condition] + (reply.night ? `, changed on ${reply.night}` : "");
  return [...Map.groupBy(replies, titleOf)].flatMap(([title, own]) => {
    const rows = Map.groupBy(own, (reply) => (textOf(reply).length > LONG_REPLY ? "replies long" : "replies"));
    const row = ([className, alike]) => element("div", { className }, ...alike.map((reply) => replyCard(item, reply)));
    return [element("h4", {}, title), ...[...rows].map(row)];
  });
}

function replyCard(item, reply) {
  const text = textOf(reply);
  const lang = /[^\p{ASCII}]/u.test(text) ? item.language : "en";
  const passage = reply.passage && element("mark", {}, reply.passage);
  const rule = words.rules[reply.rule] ?? reply.rule.replaceAll("_", " ");
  const notes = [
    reply.read ? `Read as ${quoted(reply.read)}${rule && ` (${rule})`}` : rule && `No answer read (${rule})`,
    reply.night && `in the baseline: ${reply.readBefore ? quoted(reply.readBefore) : "no answer"}`,
    reply.judged && `the judge: ${words.outcomes[reply.judged].toLowerCase()}`,
    reply.corrected && `${reply.reason === "key" ? "by the corrected key" : "the reviewer"}: ${words.outcomes[reply.corrected].toLowerCase()}`,
    reply.confidence !== null && `confidence ${Math.round(100 * reply.confidence)}%`,
    reply.control,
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

// A long reply scrolls in its box, and the passage that decided is often at its end.
function revealPassages(within) {
  const places = [...within.querySelectorAll(".said mark")].map((mark) => {
    const box = mark.parentNode;
    return [box, mark.offsetTop + mark.offsetHeight > box.clientHeight ? mark.offsetTop - 44 : 0];
  });
  for (const [box, top] of places) box.scrollTop = top;
}
