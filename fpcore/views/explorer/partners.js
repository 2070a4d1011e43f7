// One item's partners, as a ranked list with bars and a plain sentence for each.

const PARTNERS_AT_ONCE = 10;
/** The measures against which a bar can be set, as a mark on it. */
const BAR_REFERENCES = {
  support_count: ["support_count_before", "expected_count"],
  adjusted_lift: ["adjusted_lift_before"],
  support: ["support_before"],
};

/** Lists the columns by which partners can be ranked, with the default first. */
function rankingsOf(result) {
  // These measures say nothing about which of an item's partners is better.
  const notRankings = [result.counting.left, result.counting.right, "basket_total", "support"];
  const measures = result.columns.filter((column) => {
    // An undirected pair is shown from either of its items, so a measure that has a direction would mislead.
    const suitsDirection = result.isDirected || !column.term.is_directional;
    return column.role === "measure" && suitsDirection && !notRankings.includes(column.name);
  });
  const preferred = [result.rank, measures.find((column) => column.name === result.mainMeasure)];
  return [...new Set([...preferred.filter(Boolean), ...measures])];
}

function sortLinks(links, ranking) {
  const { values, isLowestFirst } = ranking;
  const byValue = (one, other) => compareNumbers(values[one.row], values[other.row], isLowestFirst);
  return links.sort((one, other) => byValue(one, other) || one.row - other.row);
}

/** Chooses the measure that bars show. A rank or a test's outcome has no length, so a measure of strength stands in. */
function barMeasure(result, ranking) {
  if (ranking.role !== "rank" && ranking.term.unit !== "probability") return ranking;
  if (result.column("support_before")) return result.column("support");
  // Where pairs fall short of what was expected of them, the count against that expectation says it best.
  const showsShortfall = result.column("expected_count") && !result.column("lift");
  const count = result.counting.whole;
  const standIns = showsShortfall ? [count] : ["score", "adjusted_lift", "lift", count];
  const columns = standIns.map((name) => result.column(name));
  return columns.find((column) => column && column.term.unit !== "probability") ?? ranking;
}

/** Returns a function that gives a value's length, from 0 to 1, where the largest finite value has length 1. */
function scaleFor(values) {
  const largest = values.reduce((most, value) => (Number.isFinite(value) ? Math.max(most, value) : most), 0);
  return (value) => (value > 0 ? Math.min(value / largest, 1) || 1 : 0);
}

/** Words a lift. "Chance" allows for the sizes of the baskets, so a plain lift is set against another `baseline`. */
function liftText(lift, baseline = "chance") {
  const times = roughly(lift);
  return `${times === "1" ? "about" : `${times} times`} as often as ${baseline}`;
}

/** Says what a compared pair was before, and whether what was tested has surely changed. */
function changeSentences(result, row) {
  const number = (name) => result.number(name, row);
  const verdict = (name, up, down) => {
    if (number("q_value") > result.sureQValue) return "Any change could be chance.";
    return number(name) > number(`${name}_before`) ? up : down;
  };
  const before = `Before: ${counted(number("support_count_before"), "basket")}`;
  if (result.column("support_before")) {
    const share = number("support_before") > 0 ? `, ${percentText(number("support_before"))} of all` : "";
    return [`${before}${share}.`, verdict("support", "The share rose.", "The share fell.")];
  }
  const strength = number("adjusted_lift_before") > 0 ? `, ${liftText(number("adjusted_lift_before"))}` : "";
  return [`${before}${strength}.`, verdict("adjusted_lift", "The link grew.", "The link weakened.")];
}

/** Says what the row's items took in the baskets that hold them all. A result with no values gets no sentence. */
function valueSentences(result, { row, isOnLeft, companions, partners }) {
  const takers = [
    ["value", "the set"],
    [isOnLeft ? "left_value" : "right_value", companions.length ? "this item's side" : "this item"],
    [isOnLeft ? "right_value" : "left_value", partners.length > 1 ? "the others" : "the other"],
  ].filter(([name]) => result.column(name));
  const clauses = takers.map(([name, who]) => `${who} took ${numberText(result.column(name), row)}`);
  return clauses.length ? [`In the baskets with ${result.sides.length > 1 ? "both" : "all of it"}, ${clauses.join(" and ")}.`] : [];
}

/** The units in which a wait is told, each with its length in days, longest first. */
const WAIT_UNITS = { day: 1, hour: 1 / 24, minute: 1 / 1440, second: 1 / 86400 };

function waitText(days) {
  const [unit, length] = Object.entries(WAIT_UNITS).find(([, length]) => days >= length) ?? ["second", WAIT_UNITS.second];
  const count = roughly(days / length);
  return `${count} ${unit}${count === "1" ? "" : "s"}`;
}

/** Says how many buyers of one item went on to the other, how soon, and how that compares with the reverse. */
function orderSentence(result, link) {
  const number = (name) => result.number(name, link.row);
  const share = `${WHOLE.format(number(result.counting.whole))} of its ${counted(number(result.counting.left), "buyer")}`;
  const isRepeat = result.sides[0].values[link.row] === result.sides[1].values[link.row];
  const what = isRepeat ? "it again" : link.isOnLeft ? "this" : "the chosen item";
  const when = result.within ? `within ${result.within}` : "later";
  const reverse = isRepeat ? "" : ` ${WHOLE.format(number("reverse_customers"))} bought them the other way round.`;
  const wait = waitText(number("median_days"));
  return `${share} bought ${what} ${when}, typically after ${wait}. That is ${liftText(number("adjusted_lift"))}.${reverse}`;
}

/** Says what a row's measures mean, from the point of view of the chosen item. */
function sentenceFor(result, link) {
  const number = (name) => result.number(name, link.row);
  if (result.isFilled(link.row)) return "A best seller that completes the list.";
  if (result.column("median_days")) return orderSentence(result, link);
  const { whole, left, right, noun, row_phrase } = result.counting;
  const together = number(whole);
  const clauses = [together === 0 ? "Never bought together" : `${row_phrase} ${counted(together, noun)}`];
  if (result.column("support_before")) clauses.push(...(together ? [`${percentText(number("support"))} of all`] : []));
  else if (number("expected_count") > together) clauses.push(`where chance would give ${roughly(number("expected_count"))}`);
  else if (number("adjusted_lift") > 0) clauses.push(liftText(number("adjusted_lift")));
  else if (number("lift") > 0) clauses.push(liftText(number("lift"), "if they were unrelated"));
  const sentences = [`${clauses.join(", ")}.`];

  if (result.column("support_count_before")) sentences.push(...changeSentences(result, link.row));
  const startsFromItem = link.isOnLeft || !result.isDirected;
  const share = together / number(link.isOnLeft || result.isDirected ? left : right);
  if (share > 0) {
    const isAlone = startsFromItem && !link.companions.length;
    const whose = isAlone ? `this item's ${noun}s` : `the ${noun}s with what is before the arrow`;
    sentences.push(`That is ${percentText(share)} of ${whose}.`);
  }
  return [...sentences, ...valueSentences(result, link)].join(" ");
}

class PartnerList {
  constructor(result, open) {
    this.result = result;
    this.open = open;
    byId("more").onclick = () => this.#extend()?.querySelector("a").focus();
  }

  show(links, measure) {
    const references = (BAR_REFERENCES[measure.name] ?? []).map((name) => this.result.column(name));
    this.links = links;
    this.measure = measure;
    this.reference = references.find(Boolean);
    this.scale = scaleFor(links.flatMap(({ row }) => [measure.values[row], this.reference?.values[row]]));
    const mark = this.reference ? ` The mark shows ${this.reference.term.heading.toLowerCase()}.` : "";
    byId("bar-legend").textContent = `Bars show ${measure.term.heading.toLowerCase()}.${mark}`;
    byId("partners").replaceChildren();
    this.#extend();
  }

  /** Adds the next few partners to the list, and returns the first of them. */
  #extend() {
    const list = byId("partners");
    const shown = list.childElementCount;
    // Each press doubles the list, so that the end of a long one is never far.
    const added = this.links.slice(shown, Math.max(2 * shown, PARTNERS_AT_ONCE)).map((link) => this.#entry(link));
    for (const entry of added) list.append(entry);
    const left = this.links.length - list.childElementCount;
    byId("more").hidden = !left;
    byId("more").textContent = `Show more (${WHOLE.format(left)} left)`;
    return added[0];
  }

  #entry(link) {
    const value = this.result.isFilled(link.row) ? "" : numberText(this.measure, link.row);
    return element(
      "li",
      {},
      element("div", { className: "names" }, ...this.#names(link)),
      element("div", { className: "value" }, value),
      this.#bar(link.row),
      element("p", { className: "quiet sentence" }, sentenceFor(this.result, link)),
    );
  }

  /** Names the partners. Where the item shares its side, or is on the right, the whole rule is spelled out. */
  #names({ row, partners, companions, isOnLeft }) {
    const [side] = this.result.sides;
    if (side.startsStep) return itemAnchors(this.result, side.entries(row), this.open, side.joints(row, " + "));
    const far = itemAnchors(this.result, partners, this.open);
    if (!companions.length && (isOnLeft || !this.result.isDirected)) return far;
    const others = itemAnchors(this.result, companions, this.open);
    const near = element("span", { className: "near" }, others.length ? "this item + " : "this item", ...others);
    return isOnLeft ? [near, joint(" →\u00a0"), ...far] : [...far, joint(" →\u00a0"), near];
  }

  #bar(row) {
    const percent = (column) => `${100 * this.scale(column.values[row])}%`;
    const bar = element("div", { className: "bar" }, element("div", { className: "fill" }));
    bar.firstChild.style.width = percent(this.measure);
    if (this.reference && !Number.isNaN(this.reference.values[row])) {
      bar.append(element("div", { className: "mark" }));
      bar.lastChild.style.left = percent(this.reference);
    }
    return bar;
  }
}
