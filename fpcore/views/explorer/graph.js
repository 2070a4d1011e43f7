// The chosen item's neighbourhood: its best partners in a ring around it, and their links to each other.
// Places are in percent of the graph's width and height, so it fits any screen.

const MOST_NEIGHBOURS = 10;
const MOST_CHORDS = 10;
const CENTRE = { x: 50, y: 50 };
const RADIUS = { x: 35.5, y: 43 };
const LINE_PIXELS = { thinnest: 1.5, thickest: 8 };
/** A line between two neighbours bends by this share of the way to the centre. */
const CHORD_BEND = 0.6;

/** Places neighbours clockwise from the top. Those on one side are evenly spaced in height, so names cannot overlap. */
function ringPlace(place, count) {
  const steps = count / 2;
  const isOnRight = place <= steps;
  const height = (2 * (isOnRight ? place : 2 * steps - place)) / steps - 1;
  // The second root squares the ring off, which leaves more room for names in its corners.
  const reach = Math.sqrt(1 - height ** 2) ** 0.5;
  return { x: CENTRE.x + (isOnRight ? reach : -reach) * RADIUS.x, y: CENTRE.y + height * RADIUS.y };
}

class Graph {
  constructor(result, open) {
    this.result = result;
    this.open = open;
  }

  /** Draws `item` with the first of its `ranked` links. `links` finds those between its neighbours. */
  show(item, ranked, links, ranking) {
    const measure = barMeasure(this.result, ranking);
    const strengths = new Map();
    for (const { partners, row } of ranked) {
      for (const partner of this.result.isFilled(row) ? [] : partners) {
        if (strengths.size < MOST_NEIGHBOURS && !strengths.has(partner)) strengths.set(partner, measure.values[row]);
      }
    }
    const neighbours = [...strengths.keys()];
    const places = new Map(neighbours.map((neighbour, place) => [neighbour, ringPlace(place, neighbours.length)]));
    const scale = scaleFor([...strengths.values()]);
    const chords = this.#strongestChords(links.among(neighbours), ranking);
    this.edges = [
      ...chords.map(({ ends }) => this.#chord(ends, places)),
      ...neighbours.map((neighbour) => this.#spoke(neighbour, places.get(neighbour), scale(strengths.get(neighbour)))),
    ];
    byId("edges").replaceChildren(...this.edges.map((edge) => edge.path));
    this.nodes = new Map(neighbours.map((neighbour) => [neighbour, this.#neighbour(neighbour, places.get(neighbour))]));
    const centre = this.#placed(element("div", { className: "node centre" }), item, CENTRE);
    byId("nodes").replaceChildren(centre, ...this.nodes.values());
    byId("graph-legend").textContent = neighbours.length
      ? `Line width shows ${measure.term.heading.toLowerCase()}. ` +
        `${chords.length ? "Grey lines are the leading links between partners. " : ""}Choose a partner to move on.`
      : "No item in this result was bought together with this one.";
  }

  /** Keeps the strongest row for each two neighbours, and then only as many as can be told apart. */
  #strongestChords(chords, ranking) {
    const strongest = new Map();
    for (const chord of sortLinks(chords, ranking)) {
      const key = [...chord.ends].sort().join();
      if (!strongest.has(key)) strongest.set(key, chord);
    }
    return [...strongest.values()].slice(0, MOST_CHORDS);
  }

  #edge(ends, className, outline) {
    const path = document.createElementNS(byId("edges").namespaceURI, "path");
    path.setAttribute("class", className);
    path.setAttribute("d", outline);
    return { ends, path };
  }

  #spoke(neighbour, { x, y }, strength) {
    const edge = this.#edge([neighbour], "spoke", `M ${CENTRE.x} ${CENTRE.y} L ${x} ${y}`);
    edge.path.style.strokeWidth = LINE_PIXELS.thinnest + strength * (LINE_PIXELS.thickest - LINE_PIXELS.thinnest);
    return edge;
  }

  #chord(ends, places) {
    const [from, to] = ends.map((end) => places.get(end));
    const bent = (axis) => ((from[axis] + to[axis]) / 2) * (1 - CHORD_BEND) + CENTRE[axis] * CHORD_BEND;
    return this.#edge(ends, "chord", `M ${from.x} ${from.y} Q ${bent("x")} ${bent("y")} ${to.x} ${to.y}`);
  }

  #neighbour(item, place) {
    const button = element("button", { type: "button", className: "node", onclick: () => this.open(item) });
    button.onpointerenter = button.onfocus = () => this.#highlight(item);
    button.onpointerleave = button.onblur = () => this.#highlight(null);
    return this.#placed(button, item, place);
  }

  #placed(node, item, { x, y }) {
    node.append(isolated(this.result.itemNames[item]));
    node.title = node.textContent;
    Object.assign(node.style, { left: `${x}%`, top: `${y}%` });
    return node;
  }

  /** Dims all that is not linked to `item`, or nothing if it is null. */
  #highlight(item) {
    const kept = this.edges.filter(({ ends }) => item === null || ends.includes(item));
    const linked = kept.flatMap(({ ends }) => ends);
    for (const edge of this.edges) edge.path.classList.toggle("dimmed", !kept.includes(edge));
    for (const [neighbour, node] of this.nodes) node.classList.toggle("dimmed", !linked.includes(neighbour));
  }
}
