// The item browser. The page's address holds the whole view, so that reloading, Back and a copied link all work.

const PAGE_SIZE = 10;
const MOST_PRINTED = 200;
const controls = [...byId("filters").elements];
let data, view, matches;

// A reply to a rubric gets a verdict for each criterion, with a null `word` where the judge gave none.
function verdictsOf(item, reply) {
  const given = reply.verdicts.map(([number, subject, word, reason]) => ({ number, subject, word, reason }));
  if (!item.rubric.length || !given.length) return given;
  return item.rubric.map(([subject, points, tags], n) => ({ word: null, ...given.find(({ number }) => number === n + 1), subject, points, tags }));
}

function load(name) {
  data = JSON.parse(byId(`data-${name}`).textContent);
  data.pairs = Map.groupBy(data.items, (item) => item.pair);
  for (const item of data.items) {
    item.parts.push(...item.rubric.flatMap(([, , tags]) => tags));
    item.replies = item.replies.map((values) => {
      const reply = Object.fromEntries(data.fields.map((name, n) => [name, values[n]]));
      const [model, condition, control] = data.askings[reply.asking];
      return { ...reply, model, condition, control, night: reply.draw ? data.draws[reply.draw] : "", verdicts: verdictsOf(item, reply) };
    });
  }
  for (const [id, [off, choices]] of Object.entries(choicesOf(data))) {
    byId(id).replaceChildren(new Option(off, ""), ...choices.map(([value, label]) => new Option(label, value)));
    byId(id).parentNode.hidden = !choices.length;
  }
  byId("legend").style.visibility = data.items.every((item) => item.rubric.length) ? "hidden" : "";
  byId("invented").hidden = !data.invented;
  byId("sample").hidden = data.items.length === data.total;
  const share = `${counted(data.items.length)} of its ${counted(data.total)} items`;
  byId("sample").textContent = data.sampled
    ? `This is a seeded sample: ${share}, from those put to the most models. It favours suspect keys, reviews, heavy penalties ` +
      "and answers that changed on a night, so it is no basis for a rate. The figures above use every reply."
    : `These are ${share}. No model was asked the others.`;
}

const pointsHere = () => location.hash.startsWith("#items?");
const filtering = () => Object.keys(view).filter((name) => view[name] && !["benchmark", "page", "order"].includes(name));

function followAddress() {
  view = Object.fromEntries([...new URLSearchParams(pointsHere() ? location.hash.slice("#items?".length) : "")].filter(([, value]) => value));
  view.benchmark ??= byId("benchmark").options[0].value;
  const isHere = Boolean(byId(`data-${view.benchmark}`));
  if (view.benchmark !== data?.name) load(isHere ? view.benchmark : byId("benchmark").options[0].value);
  for (const control of controls) {
    if (control.value !== (view[control.id] ?? "")) control.value = view[control.id] ?? "";
  }
  matches = isHere ? matching(data, view) : [];
  const chosen = controls.filter((control) => view[control.id]);
  const described = (control) => `${control.parentNode.firstChild.data.trim()}: ${control.selectedOptions?.[0]?.text ?? view[control.id]}`;
  byId("chosen").textContent = chosen.map(described).join(" · ");
  byId("items").classList.toggle("filtered", filtering().length > 0);
  byId("items").classList.toggle("single", Boolean(view.item));
  Object.assign(byId("clear"), { href: address({ benchmark: data.name }), hidden: isHere && !filtering().length });
  showPage();
}

function pageNumber() {
  return Math.max(1, Math.min(parseInt(view.page) || 1, Math.ceil(matches.length / PAGE_SIZE)));
}

function showPage() {
  show((pageNumber() - 1) * PAGE_SIZE, PAGE_SIZE);
  for (const button of document.querySelectorAll("[data-turn]")) {
    const next = pageNumber() + Number(button.dataset.turn);
    button.disabled = next < 1 || (next - 1) * PAGE_SIZE >= matches.length;
  }
}

function show(first, count) {
  const shown = matches.slice(first, first + count);
  byId("list").replaceChildren(...shown.map(([item, replies]) => itemCard(data, item, replies)));
  const none = view.benchmark !== data.name ? "This file holds no questions of that benchmark."
    : view.item ? "This file does not hold that item." : "No item fits these filters.";
  const some = view.item ? `One item of ${data.name}` : `Items ${counted(first + 1)}–${counted(first + shown.length)} of ${counted(matches.length)}`;
  byId("count").textContent = shown.length ? some : none;
  revealPassages(byId("list"));
}

// Saves the reader's place in this step of the history. It is measured from a card, since unfolded ones close again.
function rememberPlace({ target }) {
  const card = target.closest(".item");
  history.replaceState({ card: [...byId("list").children].indexOf(card), top: (card ?? byId("items")).getBoundingClientRect().top }, "");
}

function go(next, isSameStep = false) {
  history[isSameStep ? "replaceState" : "pushState"](null, "", address(next));
  followAddress();
}

function arrive(place) {
  followAddress();
  if (place) scrollBy(0, (byId("list").children[place.card] ?? byId("items")).getBoundingClientRect().top - place.top);
  else if (pointsHere()) byId("items").scrollIntoView();
}

addEventListener("click", (event) => event.target.closest("a, select, input, [data-turn]") && rememberPlace(event), { capture: true });
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("input", ({ target }) => {
  const others = target.id === "benchmark" ? {} : { ...view, benchmark: data.name, item: "", page: "" };
  // Back undoes a whole search, not a letter of it.
  go({ ...others, [target.id]: target.value }, target.id === "search" && Boolean(view.search));
});
for (const button of document.querySelectorAll("[data-turn]")) {
  button.addEventListener("click", () => {
    go({ ...view, page: pageNumber() + Number(button.dataset.turn) });
    byId("items").scrollIntoView();
  });
}
addEventListener("hashchange", () => arrive(history.state));
addEventListener("beforeprint", () => filtering().length && show(0, MOST_PRINTED));
addEventListener("afterprint", showPage);
arrive();
