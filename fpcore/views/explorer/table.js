// The table of all rows, which can be sorted, filtered and downloaded. It draws one page of them at a time.

const PAGE_ROWS = 50;
const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel does not read a CSV file as UTF-8.
/** The browser reads a download's address after the click has returned, so the address is kept for a while. */
const DOWNLOAD_MILLISECONDS = 60_000;

/** Returns each text's place in alphabetical order, so that rows can be sorted by comparing numbers. */
function alphabeticalPlaces(texts) {
  const places = new Uint32Array(texts.length);
  const order = [...texts.keys()].sort((one, other) => COLLATOR.compare(texts[one] ?? "", texts[other] ?? ""));
  order.forEach((code, place) => (places[code] = place));
  return places;
}

function prefersLow(column) {
  return column.form !== "numbers" || column.isLowestFirst || column.role === "detail";
}

function headingOf(column) {
  if (column.form !== "items") return column.term.heading;
  const words = column.name.replaceAll("_", " ");
  return words[0].toUpperCase() + words.slice(1);
}

class Table {
  constructor(result, open) {
    this.result = result;
    this.open = open;
    this.order = Uint32Array.from({ length: result.rows }, (_, row) => row);
    this.sorting = null;
    this.limits = new Map();
    byId("headings").append(...result.columns.map((column) => this.#heading(column)));
    byId("limits").append(...result.columns.map((column) => this.#limit(column)));
    byId("filter").oninput = byId("all-segments").onchange = () => this.#filter();
    byId("previous").onclick = () => this.#draw(this.first - PAGE_ROWS);
    byId("next").onclick = () => this.#draw(this.first + PAGE_ROWS);
    byId("download").onclick = () => downloadCsv(result, this.rows);
  }

  show(segment) {
    // The page stays where it was, unless another set of rows is asked for.
    if (segment === this.segment && byId("all-segments").checked === this.hasAllSegments) return;
    this.segment = segment;
    this.#filter();
  }

  #heading(column) {
    const heading = element("th", { scope: "col", className: column.form });
    const properties = { type: "button", title: column.term.meaning, onclick: () => this.#sort(column, heading) };
    heading.append(element("button", properties, headingOf(column)));
    return heading;
  }

  /** Makes the box under a heading, which takes the worst value that a row may have. */
  #limit(column) {
    if (column.form !== "numbers") return element("td");
    const bound = prefersLow(column) ? "at most" : "at least";
    const isShare = column.term.unit === "share";
    const input = element("input", {
      type: "number",
      step: "any",
      placeholder: isShare ? `${bound} %` : bound,
      ariaLabel: `${column.term.heading}, ${bound}`,
    });
    input.oninput = () => {
      // The rounding makes 0.7% equal to 0.007, which a plain division misses by a hair.
      const limit = isShare ? Number((input.valueAsNumber / 100).toPrecision(15)) : input.valueAsNumber;
      if (Number.isNaN(limit)) this.limits.delete(column);
      else this.limits.set(column, limit);
      this.#filter();
    };
    return element("td", { className: "numbers" }, input);
  }

  #sort(column, heading) {
    const isAscending = this.sorting?.column === column ? !this.sorting.isAscending : prefersLow(column);
    this.sorting?.heading.removeAttribute("aria-sort");
    this.sorting = { column, heading, isAscending };
    heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    const keys = this.#sortKeys(column);
    this.order.sort((one, other) => compareNumbers(keys[one], keys[other], isAscending) || one - other);
    this.#filter();
  }

  /** Returns a number for each row to sort it by. A list is sorted by its first item. */
  #sortKeys(column) {
    if (column.form === "numbers") return column.values;
    const places = alphabeticalPlaces(column.texts ?? this.result.itemNames);
    return Float64Array.from({ length: this.result.rows }, (_, row) => places[column.values[column.start(row)]]);
  }

  #filter() {
    const tests = searchWords(byId("filter").value).map((word) => this.#testForWord(word));
    for (const [column, limit] of this.limits) {
      const { values } = column;
      tests.push(prefersLow(column) ? (row) => values[row] <= limit : (row) => values[row] >= limit);
    }
    this.hasAllSegments = byId("all-segments").checked;
    if (!this.hasAllSegments) tests.push((row) => this.result.segmentOfRow[row] === this.segment);
    this.rows = tests.reduce((rows, test) => rows.filter(test), this.order);
    this.#draw(0);
  }

  /** Returns a test of whether a row has the word in any of its names. Each distinct text is searched only once. */
  #testForWord(word) {
    // A customer's whole key gives their list alone, though it may be part of other keys and of items' codes.
    const keys = this.result.columns.find((column) => column.role === "customer");
    const isKey = keys?.searchTexts.map((text) => text === word);
    if (isKey?.includes(true)) return (row) => keys.hasMarked(row, isKey);
    const marksOf = (texts) => texts.map((text) => text.includes(word));
    const itemMarks = marksOf(this.result.itemSearchTexts);
    const searched = this.result.columns
      .filter((column) => column.form !== "numbers")
      .map((column) => ({ column, marks: column.form === "items" ? itemMarks : marksOf(column.searchTexts) }));
    return (row) => searched.some(({ column, marks }) => column.hasMarked(row, marks));
  }

  #draw(first) {
    const count = this.rows.length;
    const page = Array.from(this.rows.subarray(first, first + PAGE_ROWS));
    const line = (row) => element("tr", {}, ...this.result.columns.map((column) => this.#cell(column, row)));
    this.first = first;
    byId("rows").replaceChildren(...page.map(line));
    byId("position").textContent = count
      ? `${WHOLE.format(first + 1)} to ${WHOLE.format(first + page.length)} of ${counted(count, "row")}`
      : "No rows match.";
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + PAGE_ROWS >= count;
    byId("download").disabled = count === 0;
    byId("download").textContent = `Download ${counted(count, "row")} as CSV`;
  }

  #cell(column, row) {
    const { result } = this;
    const open = (item) => this.open(item, result.segmentOfRow[row]);
    const cell = element("td", { className: column.form });
    if (column.form === "numbers") cell.append(numberText(column, row));
    else if (column.form === "texts") cell.append(isolated(column.texts[column.values[row]] ?? ""));
    else if (!result.hasItemView) cell.append(...nameWithCode(result, column.values[row]));
    else cell.append(...itemAnchors(result, column.entries(row), open, column.joints(row, " + ")));
    return cell;
  }
}

/** Returns the rows as CSV with exact numbers, under the result's own column names. */
function csvText(result, rows) {
  const formulaStart = new RegExp(result.formulaStart, "u");
  const harmless = new RegExp(result.harmlessFormula, "u");
  const field = (text) => {
    const defused = formulaStart.test(text) && !harmless.test(text) ? `'${text}` : text;
    // Some spreadsheets split at semicolons and tabs too.
    return /[",;\t\r\n]|^\s|\s$/.test(defused) ? `"${defused.replaceAll('"', '""')}"` : defused;
  };
  const textsOf = (column, texts) => (row) => {
    const joints = column.joints(row, ", ");
    return field(column.entries(row).map((code, place) => joints[place] + (texts[code] ?? "")).join(""));
  };
  const writers = result.downloadOrder.map((name) => {
    const column = result.columns.find((each) => name === each.name || name === each.labelName);
    if (column.form === "numbers") return (row) => (Number.isNaN(column.values[row]) ? "" : column.values[row]);
    if (column.form === "texts") return textsOf(column, column.texts);
    return textsOf(column, name === column.name ? result.items.values : result.itemNames);
  });
  const lines = Array.from(rows, (row) => writers.map((write) => write(row)).join(","));
  return [result.downloadOrder.map(field).join(","), ...lines, ""].join("\r\n");
}

function downloadCsv(result, rows) {
  const address = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, csvText(result, rows)], { type: "text/csv" }));
  element("a", { href: address, download: `${result.noun}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(address), DOWNLOAD_MILLISECONDS);
}
