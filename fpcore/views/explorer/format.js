// Writes numbers and names for people. The data's text enters the page only as text nodes, never as markup.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const TWO_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const TWO_DECIMALS = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const COLLATOR = new Intl.Collator(undefined, { numeric: true });
const LONGEST_NAME = 200;

const precisely = (value) => (Math.abs(value) >= 100 || value === 0 ? WHOLE : THREE_DIGITS).format(value);
const roughly = (value) => (Math.abs(value) >= 10 ? WHOLE : TWO_DIGITS).format(value);

/** How to write each `Unit` of model/schema.py. */
const UNIT_WRITERS = {
  count: WHOLE.format,
  share: (value) => `${precisely(100 * value)}%`,
  ratio: (value) => `${precisely(value)}×`,
  probability: (value) => (value > 0 && value < 0.001 ? value.toExponential(1) : TWO_DIGITS.format(value)),
  amount: TWO_DECIMALS.format,
  score: precisely,
};

function numberText(column, row) {
  const value = column.values[row];
  if (Number.isNaN(value)) return "";
  return Number.isFinite(value) ? UNIT_WRITERS[column.term.unit](value) : `${value < 0 ? "-" : ""}∞`;
}

/** Writes a share as a rough percentage, which says 100% only if it is all. */
function percentText(share) {
  return share < 1 && share >= 0.995 ? "over 99%" : `${roughly(100 * share)}%`;
}

function counted(count, one, many = `${one}s`) {
  return `${WHOLE.format(count)} ${count === 1 ? one : many}`;
}

/** Orders numbers from low to high, or the reverse. A missing one comes last either way. */
function compareNumbers(one, other, isAscending) {
  if (Number.isNaN(one)) return Number.isNaN(other) ? 0 : 1;
  if (Number.isNaN(other)) return -1;
  if (one === other) return 0;
  return one < other === isAscending ? -1 : 1;
}

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Isolates a text, so that one written from right to left cannot reorder what stands beside it. */
function isolated(text) {
  return element("bdi", {}, text.length > LONGEST_NAME ? `${text.slice(0, LONGEST_NAME)}…` : text);
}

/** Returns an item's name, followed by its code if it has one. */
function nameWithCode(result, item) {
  const code = result.itemCode(item);
  const name = isolated(result.itemNames[item]);
  return code ? [name, " ", element("small", { className: "code" }, isolated(code))] : [name];
}

const joint = (text) => element("span", { className: "joint" }, text);

/** Returns the items as anchors that open them, with plus signs between unless `joints` are given. */
function itemAnchors(result, items, open, joints = []) {
  return items.flatMap((item, place) => {
    const anchor = element("a", { href: "#", className: "item" }, ...nameWithCode(result, item));
    anchor.onclick = (event) => {
      event.preventDefault();
      open(item);
    };
    return place ? [joint(joints[place] ?? " + "), anchor] : [anchor];
  });
}
