// Unpacks the blocks that page.py wrote. A row is a position in the columns' arrays, and never an object.

const ARRAY_TYPES = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float64: Float64Array };

function decodeBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = characters.charCodeAt(place);
  return bytes;
}

function inflate(block) {
  const packed = new Response(decodeBase64(block.textContent));
  block.remove();
  return new Response(packed.body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

/** Lowers the case and drops accents, so that a search for "cafe" finds "Café". */
function fold(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}

function searchWords(text) {
  return fold(text).split(/\s+/).filter(Boolean);
}

/** One column. Its `form` says what `values` holds: "numbers", the codes of "texts", or the numbers of "items". */
class Column {
  constructor(description, arrayOf) {
    Object.assign(this, description);
    this.values = arrayOf(description.values);
    this.offsets = description.offsets ? arrayOf(description.offsets) : null;
    this.startsStep = description.startsStep ? arrayOf(description.startsStep) : null;
    this.searchTexts = this.texts?.map((text) => fold(text ?? ""));
  }

  /** A row's entries in `values` run from `start(row)` up to `start(row + 1)`. Only lists have more than one. */
  start(row) {
    return this.offsets ? this.offsets[row] : row;
  }

  entries(row) {
    return this.offsets ? [...this.values.subarray(this.offsets[row], this.offsets[row + 1])] : [this.values[row]];
  }

  /** Returns what stands before each of a row's entries: `usual`, or an arrow if it starts a sequence's next step. */
  joints(row, usual) {
    const before = (place) => (this.startsStep?.[this.start(row) + place] ? " → " : usual);
    return this.entries(row).map((_, place) => (place ? before(place) : ""));
  }

  /** Lists the rows that hold a value. The typed array's own search is many times as fast as a loop over the rows. */
  rowsWith(value) {
    const rows = [];
    let row = 0;
    for (let place = this.values.indexOf(value); place >= 0; place = this.values.indexOf(value, place + 1)) {
      if (this.offsets) while (this.offsets[row + 1] <= place) row++;
      else row = place;
      rows.push(row);
    }
    return rows;
  }

  /** Tells whether any of a row's entries is marked in `marks`. */
  hasMarked(row, marks) {
    for (let place = this.start(row), end = this.start(row + 1); place < end; place++) {
      if (marks[this.values[place]]) return true;
    }
    return false;
  }
}

class Result {
  constructor(buffers) {
    const description = JSON.parse(new TextDecoder().decode(buffers[0]));
    const arrayOf = ({ block, type }) => new ARRAY_TYPES[type](buffers[block]);
    Object.assign(this, description);
    this.columns = description.columns.map((column) => new Column(column, arrayOf));
    this.sides = this.columns.filter((column) => ["item", "category"].includes(column.role));
    this.rank = this.columns.find((column) => column.role === "rank");
    this.segmentColumns = this.columns.filter((column) => column.role === "segment");
    this.filledFlag = this.columns.find((column) => column.role === "filled");
    this.segmentOfRow = description.segments ? arrayOf(description.segments) : new Uint8Array(this.rows);

    const { values, labels } = this.items;
    this.itemNames = values.map((value, item) => labels[item]?.trim() || (value ?? ""));
    this.itemSearchTexts = values.map((value, item) => fold(`${labels[item] ?? ""} ${value ?? ""}`));
  }

  /** Finds a measure, and never a segment column that happens to have the same name. */
  column(name) {
    return this.columns.find((column) => column.name === name && column.role === "measure");
  }

  /** Returns a row's value of a measure, or NaN if it has none. */
  number(name, row) {
    return this.column(name)?.values[row] ?? NaN;
  }

  isFilled(row) {
    return this.filledFlag?.texts[this.filledFlag.values[row]] === "true";
  }

  /** Returns an item's code if it has a name besides. A category is marked as one, since an item may share its name. */
  itemCode(item) {
    if (item >= this.items.firstCategory) return "category";
    const value = this.items.values[item] ?? "";
    return value === this.itemNames[item] ? "" : value;
  }

  /** Lists the segments, each with its number, its name and a weight that grows with its baskets. */
  listSegments() {
    const counts = this.column(this.counting.whole)?.values;
    const segments = [];
    this.segmentOfRow.forEach((number, row) => {
      segments[number] ??= {
        number,
        name: this.segmentColumns.map((column) => column.texts[column.values[row]]).join(", "),
        weight: 0,
      };
      segments[number].weight += 1 + (counts?.[row] ?? 0);
    });
    return segments;
  }
}

/** Finds the rows that link one item to others, in one segment. A pass over a column is quick, so there is no index. */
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

  /** Finds each item's count, where the rows tell, and lists the segment's items, commonest first. */
  #countItems() {
    const { result, left, right } = this;
    const { counting } = result;
    this.itemCounts = new Float64Array(result.itemNames.length);
    const weights = new Float64Array(result.itemNames.length);
    const together = result.column(counting.whole)?.values;
    const countNames = left === right ? [counting.whole] : [counting.left, counting.right];
    result.sides.forEach((side, place) => {
      const counts = result.column(countNames[place])?.values;
      for (const row of this.rows) {
        const start = side.start(row);
        const end = side.start(row + 1);
        if (counts && end - start === 1) this.itemCounts[side.values[start]] = counts[row];
        for (let entry = start; entry < end; entry++) weights[side.values[entry]] += 1 + (together?.[row] ?? 0);
      }
    });
    const counts = this.itemCounts;
    this.items = [...weights.keys()].filter((item) => weights[item]);
    this.items.sort((one, other) => counts[other] - counts[one] || weights[other] - weights[one]);
  }

  /** Returns the item with which the page opens: the commonest that leads to another, or that of the best finding. */
  firstItem() {
    const { result, left, right } = this;
    const unit = result.column(result.mainMeasure)?.term.unit;
    if (unit === "probability" || unit === "ratio") return left.entries(this.rows[0])[0];
    if (left !== right && !this.isDirected) return this.items[0];
    const linking = left === right ? this.rows.filter((row) => left.start(row + 1) - left.start(row) > 1) : this.rows;
    const leads = new Set();
    for (const row of linking) for (const item of left.entries(row)) leads.add(item);
    return this.items.find((item) => leads.has(item)) ?? this.items[0];
  }

  #rowsWith(side, item) {
    // A sequence may hold an item twice.
    return [...new Set(side.rowsWith(item))].filter((row) => this.result.segmentOfRow[row] === this.segment);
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
        partners: near === far ? othersIn(far, row) : far.entries(row), // An item may follow itself.
        companions: near === far ? [] : othersIn(near, row),
      }));
    if (left === right) return onSide(left, left).filter(({ row }) => left.entries(row).length > 1);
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

async function loadResult() {
  return new Result(await Promise.all(Array.from(document.querySelectorAll(".block"), inflate)));
}
