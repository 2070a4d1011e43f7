// Finds the rows that link one item to others, in one segment. A pass over a column is quick, so there is no index.

class Links {
  constructor(result, segment) {
    this.result = result;
    this.segment = segment;
    // A result of sets has one side, which is then both the left and the right.
    this.left = result.sides[0];
    this.right = result.sides.at(-1);
    this.isDirected = result.isDirected && this.left !== this.right;
    this.rows = [];
    for (let row = 0; row < result.rows; row++) if (result.segmentOfRow[row] === segment) this.rows.push(row);
    this.#countItems();
  }

  /** Finds how many baskets hold each item, where the rows tell, and lists the segment's items, commonest first. */
  #countItems() {
    const { result, left, right } = this;
    this.basketCounts = new Float64Array(result.itemNames.length);
    const weights = new Float64Array(result.itemNames.length);
    const together = result.column("support_count")?.values;
    const countNames = left === right ? ["support_count"] : ["left_count", "right_count"];
    result.sides.forEach((side, place) => {
      const counts = result.column(countNames[place])?.values;
      for (const row of this.rows) {
        const start = side.start(row);
        const end = side.start(row + 1);
        if (counts && end - start === 1) this.basketCounts[side.values[start]] = counts[row];
        for (let entry = start; entry < end; entry++) weights[side.values[entry]] += 1 + (together?.[row] ?? 0);
      }
    });
    const counts = this.basketCounts;
    this.items = [...weights.keys()].filter((item) => weights[item]);
    this.items.sort((one, other) => counts[other] - counts[one] || weights[other] - weights[one]);
  }

  /** Returns the item with which the page opens: the commonest that leads to another, or that of the surest finding. */
  firstItem() {
    const { result, left, right } = this;
    if (result.column(result.mainMeasure)?.term.unit === "probability") return left.entries(this.rows[0])[0];
    if (left !== right && !this.isDirected) return this.items[0];
    const linking = left === right ? this.rows.filter((row) => left.start(row + 1) - left.start(row) > 1) : this.rows;
    const leads = new Set();
    for (const row of linking) for (const item of left.entries(row)) leads.add(item);
    return this.items.find((item) => leads.has(item)) ?? this.items[0];
  }

  #rowsWith(side, item) {
    return side.rowsWith(item).filter((row) => this.result.segmentOfRow[row] === this.segment);
  }

  /**
   * Lists an item's links. Each has its `row`, the `partners` on the far side, and the `companions` that share the
   * item's own side. `isOnLeft` tells which side that is.
   */
  of(item, direction) {
    const { left, right } = this;
    const othersIn = (side, row) => side.entries(row).filter((other) => other !== item);
    const onSide = (near, far) =>
      this.#rowsWith(near, item).map((row) => ({
        row,
        isOnLeft: near === left,
        partners: othersIn(far, row),
        companions: near === far ? [] : othersIn(near, row),
      }));
    if (left === right) return onSide(left, left).filter((link) => link.partners.length);
    if (!this.isDirected) return [...onSide(left, right), ...onSide(right, left)];
    return direction === "forward" ? onSide(left, right) : onSide(right, left);
  }

  /** Lists the rows that link just two of these items, each with the two as its `ends`. */
  among(items) {
    const { left, right } = this;
    const marks = new Uint8Array(this.result.itemNames.length);
    for (const item of items) marks[item] = 1;
    return items
      .flatMap((item) => this.#rowsWith(left, item))
      .filter((row) => right.hasMarked(row, marks) && !this.result.isFilled(row))
      .map((row) => ({ row, ends: this.result.sides.flatMap((side) => side.entries(row)) }))
      .filter(({ ends }) => ends.length === 2 && ends.every((item) => marks[item]));
  }
}
