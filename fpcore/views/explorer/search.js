// The search box, which offers matching items as one types. The arrow keys, Enter and Escape work as in any such box.

const MOST_MATCHES = 30;

class SearchBox {
  constructor(result, open) {
    this.result = result;
    this.open = open;
    this.input = byId("search");
    this.list = byId("matches");
    this.offered = [];
    this.active = 0;
    this.input.oninput = this.input.onclick = () => this.#offer();
    this.input.onblur = () => this.#setOpen(false);
    this.input.onkeydown = (event) => this.#onKey(event);
    // A press on the list must not take the focus, or the list would close before the click.
    this.list.onmousedown = (event) => event.preventDefault();
  }

  /** Sets the segment's links, whose items are the ones to search. */
  searchIn(links) {
    this.links = links;
  }

  /** Returns the items that have every word, commonest first. An exact name or code comes before all others. */
  #find(query) {
    const { itemSearchTexts, itemNames, items } = this.result;
    const words = searchWords(query);
    const found = this.links.items.filter((item) => words.every((word) => itemSearchTexts[item].includes(word)));
    const typed = query.trim().toLowerCase();
    const equalsTyped = (text) => text?.length === typed.length && text.toLowerCase() === typed;
    const exact = found.findIndex((item) => equalsTyped(items.values[item]) || equalsTyped(itemNames[item]));
    if (exact > 0) found.unshift(...found.splice(exact, 1));
    return found;
  }

  #offer() {
    const found = this.#find(this.input.value);
    this.offered = found.slice(0, MOST_MATCHES);
    this.list.replaceChildren(...this.offered.map((item, place) => this.#option(item, place)));
    const hidden = found.length - this.offered.length;
    if (hidden || !found.length) {
      const remark = hidden
        ? `${counted(hidden, "more item")}. Keep typing to narrow them down.`
        : "No item here has that name. It may be too rare to pass the thresholds.";
      this.list.append(element("li", { className: "quiet", role: "option", ariaDisabled: "true" }, remark));
    }
    this.#setOpen(true);
    this.list.scrollTop = 0;
    this.#activate(0);
  }

  #option(item, place) {
    const count = this.links.itemCounts[item];
    return element(
      "li",
      { id: `match-${place}`, role: "option", onclick: () => this.#choose(item) },
      element("span", {}, ...nameWithCode(this.result, item)),
      element("small", { className: "quiet" }, count ? counted(count, this.result.counting.noun) : ""),
    );
  }

  #activate(place) {
    this.input.removeAttribute("aria-activedescendant");
    if (!this.offered.length) return;
    byId(`match-${this.active}`)?.removeAttribute("aria-selected");
    this.active = (place + this.offered.length) % this.offered.length;
    const option = byId(`match-${this.active}`);
    option.setAttribute("aria-selected", "true");
    this.input.setAttribute("aria-activedescendant", option.id);
  }

  #setOpen(isOpen) {
    this.list.hidden = !isOpen;
    this.input.setAttribute("aria-expanded", isOpen);
  }

  #choose(item) {
    this.input.value = "";
    this.#setOpen(false);
    this.open(item);
  }

  #onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      event.preventDefault();
      if (this.list.hidden) this.#offer();
      else this.#activate(this.active + step);
      byId(`match-${this.active}`)?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" && !this.list.hidden && this.offered.length) {
      this.#choose(this.offered[this.active]);
    } else if (event.key === "Escape") {
      this.#setOpen(false);
    }
  }
}
