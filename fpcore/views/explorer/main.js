// Ties the views together. The state says which view, segment, item and direction are shown, and each change of it
// goes into the browser's history, so that the Back button works.

/** A longer list of segments would be slow to open, so it gets a box that narrows it down. */
const MOST_SEGMENTS_LISTED = 500;
const VIEWS = ["items", "table", "about"];

class Explorer {
  constructor(result) {
    this.result = result;
    this.hasItemView = result.hasItemView && result.rows > 0;
    this.segments = result.segmentColumns.length ? result.listSegments() : [];
    const [largest] = [...this.segments].sort((one, other) => other.weight - one.weight);
    this.state = { view: this.hasItemView ? "items" : "table", segment: largest?.number ?? 0, direction: "forward" };
    this.open = (item, segment = this.state.segment) => {
      this.#change({ view: "items", item, segment, direction: "forward" });
      byId("item-name").focus(); // The element that was pressed is gone, so the keyboard carries on from here.
    };
    this.#setUpFrame();
    this.#setUpSegments();
    if (this.hasItemView) this.#setUpItemView();
    this.#draw();
    history.replaceState(this.state, "");
    window.onpopstate = (event) => {
      this.state = event.state ?? this.state;
      this.#draw();
    };
  }

  #change(changes) {
    this.state = { ...this.state, ...changes };
    this.#draw();
    history.pushState(this.state, "");
  }

  #setUpFrame() {
    const { result } = this;
    byId("fallback").remove();
    byId("overview").textContent = result.overview;
    byId("notice").textContent = result.rows ? result.notice : `No ${result.noun} pass the thresholds.`;
    byId("notice").hidden = !byId("notice").textContent;
    byId("tabs").hidden = false;
    for (const tab of byId("tabs").children) {
      tab.hidden = tab.dataset.view === "items" && !this.hasItemView;
      tab.onclick = () => this.#change({ view: tab.dataset.view });
    }
    const entry = (name, text) => [element("dt", {}, name), element("dd", {}, element("bdi", {}, text))];
    const terms = result.columns.map((column) => column.term).filter((term) => term.meaning);
    byId("facts").append(...result.facts.flatMap(([name, text]) => entry(name, text)));
    byId("meanings").append(...terms.flatMap((term) => entry(term.heading, term.meaning)));
  }

  #setUpSegments() {
    this.segments.sort((one, other) => COLLATOR.compare(one.name, other.name));
    byId("segment-choice").hidden = byId("all-segments-choice").hidden = !this.segments.length;
    byId("all-segments").checked = !this.hasItemView;
    byId("segment-heading").textContent = this.result.segmentColumns.map((column) => column.name).join(", ");
    byId("segment-filter").hidden = this.segments.length <= MOST_SEGMENTS_LISTED;
    byId("segment-filter").oninput = () => this.#listSegments();
    byId("segment").onchange = () => {
      byId("all-segments").checked = false;
      this.#change({ segment: Number(byId("segment").value) });
    };
  }

  #listSegments() {
    const wanted = byId("segment-filter").value.trim().toLowerCase();
    const matching = this.segments.filter(({ name }) => name.toLowerCase().includes(wanted));
    const current = this.segments.filter(({ number }) => number === this.state.segment);
    const listed = new Set([...matching.slice(0, MOST_SEGMENTS_LISTED), ...current]);
    byId("segment").replaceChildren(...Array.from(listed, ({ name, number }) => new Option(name, number)));
    byId("segment").value = this.state.segment;
  }

  #setUpItemView() {
    const { result } = this;
    this.searchBox = new SearchBox(result, this.open);
    this.partnerList = new PartnerList(result, this.open);
    this.graph = new Graph(result, this.open);
    this.rankings = rankingsOf(result);
    const option = ({ name, role, term }) => new Option(role === "rank" ? "Place in the list" : term.heading, name);
    byId("ranking").append(...this.rankings.map(option));
    byId("ranking").onchange = () => this.#draw();
    if (this.result.column("median_days")) {
      const [forward, backward] = byId("direction").options;
      [forward.text, backward.text] = ["what comes after it", "what comes before it"];
    }
    byId("direction").onchange = () => this.#change({ direction: byId("direction").value });
  }

  #draw() {
    const { view, segment } = this.state;
    for (const name of VIEWS) byId(name).hidden = name !== view;
    for (const tab of byId("tabs").children) tab.setAttribute("aria-current", tab.dataset.view === view);
    byId("controls").hidden = view === "about";
    byId("finder").hidden = view !== "items";
    byId("filter").hidden = view !== "table";
    this.#listSegments();
    if (view === "items") this.#drawItem();
    if (view === "table") (this.table ??= new Table(this.result, this.open)).show(segment);
  }

  #drawItem() {
    const { result, state } = this;
    if (this.links?.segment !== state.segment) this.links = new Links(result, state.segment);
    const { links } = this;
    this.searchBox.searchIn(links);
    state.item ??= links.firstItem();

    const { direction, found } = this.#linksToShow();
    const ranking = this.rankings[byId("ranking").selectedIndex];
    sortLinks(found, ranking);

    byId("item-name").replaceChildren(...nameWithCode(result, state.item));
    byId("item-facts").textContent = this.#itemFacts(found.length);
    byId("direction-choice").hidden = !links.isDirected;
    byId("direction").value = direction;
    byId("panes").hidden = !found.length;
    this.partnerList.show(found, barMeasure(result, ranking));
    this.graph.show(state.item, found, links, ranking);
  }

  #itemFacts(linkCount) {
    const { noun, item_phrase } = this.result.counting;
    const count = this.links.itemCounts[this.state.item];
    const linked = this.links.left.offsets
      ? `It is in ${WHOLE.format(linkCount)} of these ${this.result.noun} with other items.`
      : `It has ${counted(linkCount, "partner")} here.`;
    return count ? `${item_phrase} ${counted(count, noun)}. ${linked}` : linked;
  }

  /** Finds the item's links in the chosen direction. If it has none that way, it takes the other. */
  #linksToShow() {
    const { item, direction } = this.state;
    const found = this.links.of(item, direction);
    if (found.length || !this.links.isDirected) return { direction, found };
    const opposite = direction === "forward" ? "backward" : "forward";
    return { direction: opposite, found: this.links.of(item, opposite) };
  }
}

new Explorer(await loadResult());
