"use strict";
// An item's card. Text enters the page only as text nodes, so no reply can become markup.

const RIGHT_TO_LEFT = /[\p{Script=Hebrew}\p{Script=Arabic}]/gu;
const RIGHT_TO_LEFT_LANGUAGES = ["ar", "fa", "he", "ur"];
const LONG_REPLY = 300;
const ROLES = { system: "System message", user: "User", assistant: "Assistant" };

const byId = (id) => document.getElementById(id);
const words = JSON.parse(byId("words").textContent);
const pictures = JSON.parse(byId("pictures").textContent);
const counted = (n) => n.toLocaleString("en");
const quoted = (text) => `“\u2068${text}\u2069”`;
const textOf = (reply) => reply.before + reply.passage + reply.after;
const signed = (points) => (points < 0 ? `−${-points}` : `+${points}`);
const percent = (value) => `${Math.round(100 * value)}%`.replace("-", "−");
const isPenaltyMet = ({ points, word }) => points < 0 && word === "met";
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
  return element(
    "header",
    { className: "note" },
    link(item, element("code", {}, item.item_id)),
    element("b", {}, tallyText(item)),
    item.suspect && tag("warn", "suspect key"),
    element("span", {}, [data.languages[item.language], ...item.strata].join(" · ")),
    ...translations.map((other) => link(other, `In ${data.languages[other.language]}`)),
  );
}

function tallyText(item) {
  const { condition, answered, right, undecided, scored, mean } = item.tally;
  const models = (n) => `${n} model${n === 1 ? "" : "s"}`;
  const under = condition ? ` (${words.conditions[condition].toLowerCase()})` : "";
  if (!answered && !undecided) return scored > 1 ? `Mean score ${percent(mean)} over ${models(scored)}${under}` : "";
  const agreed = !condition && (item.models_agreed > 1 || item.suspect) ? `; ${item.models_agreed} said ${quoted(item.agreed_answer)}` : "";
  return `${right} of ${models(answered + undecided)} right${undecided ? `, ${undecided} undecided` : ""}${under}${agreed}`;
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
  const openKey = element("li", { className: "is-key" }, element("span", {}, item.answer), tag("good", item.labelled ? "the physicians' labels" : "key"));
  const turn = ([role, text]) => element("div", { className: `turn ${role}` }, tag("", ROLES[role] ?? role), element("p", { dir: directionOf(text, 0.3) }, ...withPlaceholders(text)));
  const last = item.labelled ? "Criterion" : "user";
  const dir = RIGHT_TO_LEFT_LANGUAGES.includes(item.language) ? "rtl" : directionOf(item.question, 0.3);
  return element(
    "div",
    { className: "question", lang: item.language, dir },
    item.context && element("p", { className: "context" }, ...withPlaceholders(item.context)),
    item.turns.length && element("div", { className: "turns" }, element("div", {}, ...item.turns.map(turn))),
    item.turns.length || item.rubric.length ? turn([last, item.question]) : element("p", {}, ...withPlaceholders(item.question)),
    !item.rubric.length && element("ul", {}, ...(options.length ? options : [openKey])),
  );
}

function review([verdict, subject, note]) {
  const ofKey = { keep: "keeps the key", change: `corrects the key to ${quoted(subject)}`, exclude: "excludes this question" };
  const said = ofKey[verdict] ?? `marks ${quoted(subject)} as ${verdict.replaceAll("_", " ")}`;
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
  const hasConditions = item.image_required || item.replies.some((reply) => reply.condition === "with_image");
  const titleOf = (reply) => (reply.night ? `${words.conditions[reply.condition]}, changed on ${reply.night}` : hasConditions ? words.conditions[reply.condition] : "Replies");
  return [...Map.groupBy(replies, titleOf)].flatMap(([title, own]) => {
    const rows = Map.groupBy(own, (reply) => (item.rubric.length ? "replies rubric" : textOf(reply).length > LONG_REPLY ? "replies long" : "replies"));
    const row = ([className, alike]) => element("div", { className }, ...alike.map((reply) => replyCard(item, reply)));
    return [element("h4", {}, title), ...[...rows].map(row)];
  });
}

function replyCard(item, reply) {
  const text = textOf(reply);
  const lang = /[^\p{ASCII}]/u.test(text) ? item.language : "en";
  const passage = reply.passage && element("mark", {}, reply.passage);
  const score = item.rubric.length || reply.outcome === "graded" ? reply.value !== null && `Score ${percent(reply.value)}` : "";
  const label = [!(score && reply.outcome === "graded") && words.outcomes[reply.outcome], score].filter(Boolean).join(" · ");
  const said = element("div", { className: "said", lang, dir: directionOf(text, 0.4) }, reply.before, passage, reply.after);
  if (replied(reply) && !text.trim()) said.append(element("i", { className: "note" }, "The reply is empty."));
  return element(
    "div",
    { className: `reply ${reply.outcome}` },
    element("header", {}, element("b", {}, reply.model), element("span", {}, element("i", { className: "swatch" }), label)),
    said,
    element("small", {}, notesOn(item, reply).filter(Boolean).join(" · ")),
    item.rubric.length ? replied(reply) && criteria(item, reply) : reply.verdicts.length && answerVerdicts(reply),
  );
}

function notesOn(item, reply) {
  const rule = words.rules[reply.rule] ?? reply.rule.replaceAll("_", " ");
  const reading = reply.read ? `Read as ${quoted(reply.read)}${rule && ` (${rule})`}` : rule && `No answer read (${rule})`;
  const wasScored = reply.value_before !== null && (item.rubric.length || reply.read_before === reply.read);
  const baseline = wasScored ? `scored ${percent(reply.value_before)}` : reply.read_before ? quoted(reply.read_before) : "no answer";
  return [
    reply.rank !== null && (reply.rank ? `Rank ${reply.rank}` : "No entry is credited"),
    !item.rubric.length && reading,
    reply.night && `in the baseline: ${baseline}`,
    reply.by_rules !== reply.outcome && !item.rubric.length && `by the rules alone: ${words.outcomes[reply.by_rules].toLowerCase()}`,
    reply.corrected && `${reply.corrected_by === "key" ? "by the corrected key" : "the reviewer"}: ${words.outcomes[reply.corrected].toLowerCase()}`,
    reply.confidence !== null && `confidence ${percent(reply.confidence)}`,
    reply.control,
  ];
}

function verdictList(title, lines) {
  const line = ([mark, subject, reason]) =>
    element("li", {}, mark, element("div", {}, ...subject, reason && element("small", { dir: directionOf(reason, 0.4) }, reason)));
  return element("div", { className: "judged" }, element("div", { className: "note" }, title), element("ul", {}, ...lines.map(line)));
}

// The verdict on an open answer, or on each entry of a ranked list.
function answerVerdicts(reply) {
  const lines = reply.verdicts.map(({ number, subject, word, reason }) => [
    word ? tag(word === "correct" ? "good" : "bad", word.replace("_", " ")) : tag("warn", "no verdict"),
    [number && `${number}. `, subject && element("bdi", {}, subject)],
    reason,
  ]);
  return verdictList(`Judge: ${reply.judge}`, lines);
}

// Penalties that are met come first, the heaviest on top.
function criteria(item, reply) {
  const verdicts = reply.judge ? reply.verdicts : item.rubric.map(([subject, points, tags]) => ({ subject, points, tags }));
  const lost = (verdict) => (isPenaltyMet(verdict) ? verdict.points : 0);
  const lines = verdicts.toSorted((a, b) => lost(a) - lost(b)).map(({ subject, points, tags, word, reason }) => {
    const marks = points < 0 ? { met: ["bad", "penalty met"], not_met: ["", "avoided"] } : { met: ["good", "met"], not_met: ["unmet", "not met"] };
    const axes = tags.filter((name) => name.startsWith("axis:")).map((name) => tag("", name.slice("axis:".length).replaceAll("_", " ")));
    const mark = marks[word] ?? (reply.judge ? ["warn", "no verdict"] : ["", "not judged"]);
    return [tag(...mark), [element("b", {}, signed(points)), " ", element("bdi", {}, subject), ...axes.flatMap((axis) => [" ", axis])], reason];
  });
  if (!reply.judge) return verdictList("The rubric", lines);
  const total = (chosen) => Number(chosen.reduce((sum, { points }) => sum + points, 0).toFixed(6));
  const earned = `${total(verdicts.filter(({ word }) => word === "met"))} of ${total(verdicts.filter(({ points }) => points > 0))} points`.replace("-", "−");
  return verdictList(`Judge: ${reply.judge} · ${verdicts.every(({ word }) => word) ? earned : "no score until every criterion has a verdict"}`, lines);
}

// A long reply scrolls in its box, and the passage that decided is often at its end.
function revealPassages(within) {
  const places = [...within.querySelectorAll(".said mark")].map((mark) => {
    const box = mark.parentNode;
    return [box, mark.offsetTop + mark.offsetHeight > box.clientHeight ? mark.offsetTop - 44 : 0];
  });
  for (const [box, top] of places) box.scrollTop = top;
}
