// Which items and replies a view asks for, and in what order. A view holds each filter's value under its id.

const WITHOUT_REPLY = ["failed", "image_missing", "not_asked"];
const WITHOUT_ANSWER = ["no_answer", "truncated", "blocked"];
const ANY_NIGHT = "*";
// A character that continues a word. Scripts without spaces, or with attached particles, match inside words.
const IN_WORD = String.raw`[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{Nd}]`;

const replied = (reply) => !WITHOUT_REPLY.includes(reply.outcome);
const isRight = (reply) => reply.value >= 1;
// The share of models that are right lies between these two, which differ where a reply is undecided.
const leastRight = ({ tally }) => tally.right / (tally.answered + tally.undecided);
const mostRight = ({ tally }) => (tally.right + tally.undecided) / (tally.answered + tally.undecided);
const folded = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f\u0591-\u05c7]/g, "").replace(/[“”„«»「」]/g, '"').replace(/[‘’]/g, "'").toLowerCase();

// What the models scored on an item. Each counts once: with the image, if it replied so. A rubric has no right and wrong.
function tallyOf(item, condition) {
  const heard = item.replies.filter((reply) => !reply.night && !reply.control && replied(reply) && (!condition || reply.condition === condition));
  const fullest = [...Map.groupBy(heard, (reply) => reply.model).values()].map((own) => own.find((reply) => reply.condition === "with_image") ?? own[0]);
  const count = (...outcomes) => (item.rubric.length ? 0 : fullest.filter((reply) => outcomes.includes(reply.outcome)).length);
  const values = fullest.filter((reply) => reply.value !== null && (item.rubric.length || !WITHOUT_ANSWER.includes(reply.outcome))).map((reply) => reply.value);
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  return { condition, answered: count("correct", "incorrect"), right: count("correct"), undecided: count("undecided"), scored: values.length, mean };
}

// Open answers that are both right agree, however they are worded. Replies to a rubric agree if their verdicts do.
function answerOf(reply) {
  if (reply.outcome === "graded") return reply.read || reply.verdicts.map(({ word }) => word).join();
  return reply.outcome === "correct" ? "correct" : `${reply.outcome} ${reply.read}`;
}

const RIGHT = {
  none: ["None", (item) => mostRight(item) === 0],
  few: ["Fewer than half", (item) => mostRight(item) < 0.5],
  some: ["Some, not all", (item) => leastRight(item) > 0 && mostRight(item) < 1],
  all: ["Every one", (item) => leastRight(item) === 1],
};

const VERDICTS = {
  penalty: ["A penalty is met", (reply) => reply.verdicts.some(isPenaltyMet)],
  unmet: ["A criterion is not met", (reply) => reply.verdicts.some(({ points, word }) => points > 0 && word === "not_met")],
  overruled: ["Overrules the rules", (reply) => reply.outcome !== reply.by_rules && ![reply.outcome, reply.by_rules].includes("undecided")],
  missing: ["Missing", (reply) => reply.verdicts.some(({ word }) => !word)],
};

// The heaviest penalty that a reply met, as a positive number. Further ones break ties.
function penaltyOf(reply) {
  const weights = reply.verdicts.filter(isPenaltyMet).map(({ points }) => -points);
  return Math.max(0, ...weights) + weights.reduce((sum, weight) => sum + weight, 0) / 1e6;
}

const KEYS = {
  suspect: ["Suspect", (item) => item.suspect],
  reviewed: ["Reviewed", (item) => item.reviews.length > 0],
  corrected: ["Corrected or excluded", (item) => item.reviews.some(([verdict]) => ["change", "exclude"].includes(verdict))],
};

// Each order's label, and a measure of an item and its shown replies that is sorted from high to low.
const ORDERS = {
  hardest: ["Lowest score first", ({ tally }) => (tally.scored ? tally.scored / 1e6 - tally.mean : -Number.MAX_VALUE)],
  easiest: ["Highest score first", ({ tally }) => (tally.scored ? tally.scored / 1e6 + tally.mean : -Number.MAX_VALUE)],
  penalty: ["Heaviest penalty first", (_, shown) => Math.max(...shown.map(penaltyOf))],
  suspect: ["Most suspect key first", (item) => item.suspicion ?? -1],
  wrong: ["Most not correct first", (_, shown) => shown.filter((reply) => !isRight(reply)).length],
  split: ["Most disagreement first", (_, shown) => new Set(shown.filter(replied).map(answerOf)).size],
  changed: ["Most changed first", (item) => item.replies.filter((reply) => reply.night).length],
};

// By filter: what it is called when it is off, and its choices. One without choices is hidden.
function choicesOf(data) {
  const replies = data.items.flatMap((item) => item.replies);
  const occurring = (field) => new Set(replies.map((reply) => reply[field]));
  const among = (names, found) => Object.entries(names).filter(([name]) => found.has(name));
  const several = (choices) => (choices.length > 1 ? choices : []);
  const labelled = (table) => Object.entries(table).map(([value, [label]]) => [value, label]);
  const models = [...new Set(data.askings.map(([model]) => model))].map((model) => [model, model]);
  const changedOn = occurring("night");
  const nights = data.draws.filter((draw) => changedOn.has(draw)).map((draw) => [draw, draw]).reverse();
  const hasKeys = data.items.some((item) => !item.rubric.length);
  const isUseful = { changed: nights.length > 0, penalty: replies.some(VERDICTS.penalty[1]), suspect: hasKeys, wrong: hasKeys };
  return {
    model: ["All", models],
    versus: ["–", several(models)],
    condition: ["All", among(words.conditions, occurring("condition"))],
    outcome: ["All", [...(hasKeys ? [["not_correct", "Anything not correct"]] : []), ...among(words.outcomes, occurring("outcome"))]],
    verdict: ["Any", labelled(VERDICTS).filter(([name]) => replies.some(VERDICTS[name][1]))],
    right: ["Any number", hasKeys ? [...labelled(RIGHT), ...models.map((_, n) => [String(n + 1), `Exactly ${n + 1}`])] : []],
    key: ["Any", labelled(KEYS).filter(([name]) => (name === "suspect" && hasKeys) || data.items.some(KEYS[name][1]))],
    night: ["–", nights.length ? [[ANY_NIGHT, "Any night"], ...nights] : []],
    part: ["All", data.parts],
    language: ["All", several(Object.entries(data.languages))],
    order: ["As in the source", labelled(ORDERS).filter(([name]) => isUseful[name] ?? true)],
  };
}

// Each item that fits, with the replies to show.
function matching(data, view) {
  for (const item of data.items) item.tally = tallyOf(item, view.condition);
  if (view.item) return data.items.filter((item) => item.item_id === view.item).map((item) => [item, item.replies.filter((reply) => !view.model || reply.model === view.model)]);
  const terms = searchTerms(view.search ?? "");
  const found = data.items
    .filter((item) => itemFits(item, view))
    .map((item) => [item, repliesFor(item, view)])
    .filter(([item, shown]) => shown.length && holdsAll(terms, item, shown));
  if (!Object.hasOwn(ORDERS, view.order ?? "")) return found;
  const measures = new Map(found.map(([item, shown]) => [item, ORDERS[view.order][1](item, shown)]));
  return found.sort(([a], [b]) => measures.get(b) - measures.get(a));
}

function itemFits(item, view) {
  const hasRight = Object.hasOwn(RIGHT, view.right ?? "") ? RIGHT[view.right][1] : () => item.tally.right === Number(view.right);
  const hasKey = !view.key || (Object.hasOwn(KEYS, view.key) && KEYS[view.key][1](item));
  const isInPart = (!view.language || item.language === view.language) && (!view.part || item.parts.includes(view.part));
  return isInPart && hasKey && (!view.right || hasRight(item));
}

function repliesFor(item, view) {
  const fitting = item.replies.filter(
    (reply) =>
      (view.night === ANY_NIGHT ? reply.night : reply.night === (view.night ?? "")) &&
      (!view.model || reply.model === view.model) &&
      (!view.condition || reply.condition === view.condition) &&
      (!view.verdict || (Object.hasOwn(VERDICTS, view.verdict) && VERDICTS[view.verdict][1](reply))) &&
      (!view.outcome || (view.outcome === "not_correct" ? !isRight(reply) : reply.outcome === view.outcome)),
  );
  if (!view.versus) return fitting;
  const theirs = item.replies.filter((reply) => reply.model === view.versus && !reply.night && replied(reply));
  return theirs.flatMap((other) => {
    const differing = fitting.filter((reply) => reply.condition === other.condition && replied(reply) && answerOf(reply) !== answerOf(other));
    return differing.length ? [...differing, other] : [];
  });
}

// A pattern for each word or quoted phrase. It matches whole words, or their beginnings if it ends in `*`.
function searchTerms(search) {
  const terms = [...folded(search).matchAll(/"([^"]+)"|'([^']+)'(?!\S)|[^\s"]+/g)].map(([word, phrase, single]) => (phrase ?? single ?? word).trim());
  return terms.map((term) => {
    const text = term.replace(/\*$/, "");
    const start = new RegExp(`^${IN_WORD}`, "u").test(term) ? `(?<!${IN_WORD})` : "";
    const end = new RegExp(`${IN_WORD}$`, "u").test(term) ? `(?!${IN_WORD})` : "";
    return new RegExp(start + text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+") + end, "u");
  });
}

// Texts are folded when a search first needs them.
function holdsAll(terms, item, shown) {
  const texts = () => [item.item_id, item.context, item.question, item.answer, ...item.options, ...item.strata, ...item.turns.map(([, text]) => text), ...item.rubric.map(([text]) => text)];
  const ofItem = () => (item.text ??= folded(texts().join("\n")));
  const ofReply = (reply) => (reply.text ??= folded([textOf(reply), ...reply.verdicts.map(({ reason }) => reason)].join("\n")));
  return terms.every((term) => term.test(ofItem()) || shown.some((reply) => term.test(ofReply(reply))));
}
