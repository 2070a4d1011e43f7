// Unpacks the blocks that payload.py wrote. A row is a position in the columns' arrays, and never an object.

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
    this.searchTexts = this.texts?.map((text) => fold(text ?? ""));
  }

  /** A row's entries in `values` run from `start(row)` up to `start(row + 1)`. Only lists have more than one. */
  start(row) {
    return this.offsets ? this.offsets[row] : row;
  }

  entries(row) {
    return this.offsets ? [...this.values.subarray(this.offsets[row], this.offsets[row + 1])] : [this.values[row]];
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
    this.sides = this.columns.filter((column) => column.form === "items");
    this.segmentColumns = this.columns.filter((column) => column.role === "segment");
    this.filledFlag = this.columns.find((column) => column.role === "filled");
    this.segmentOfRow = description.segments ? arrayOf(description.segments) : new Uint8Array(this.rows);

    const { values, labels } = this.items;
    this.itemNames = values.map((value, item) => labels[item]?.trim() || (value ?? ""));
    this.itemSearchTexts = values.map((value, item) => fold(`${labels[item] ?? ""} ${value ?? ""}`));
  }

  /** Finds one of the result's own columns, and never a segment column that happens to have the same name. */
  column(name) {
    return this.columns.find((column) => column.name === name && ["measure", "detail"].includes(column.role));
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
    const counts = this.column("support_count")?.values;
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

async function loadResult() {
  return new Result(await Promise.all(Array.from(document.querySelectorAll(".block"), inflate)));
}
