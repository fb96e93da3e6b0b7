// The one table component of all pages: order, search, and rows that open. Its markup comes from
// templates/table.html. A cell sorts by its data-value, or else by its text.
globalThis.Table = class {
  static #collator = new Intl.Collator("en", { numeric: true });

  // `onSort(sort)` is told of a click on a heading; `onOpen(row)` of each row that comes open.
  constructor(element, { onSort = (sort) => this.show(sort), onOpen = () => {} } = {}) {
    Object.assign(this, { element, onOpen });
    this.headings = [...element.querySelectorAll(":scope > thead [data-sort]")];
    this.rows = [...element.tBodies[0].rows].filter((line) => !line.matches(".detail")).map((line, index) => {
      const detail = line.nextElementSibling?.matches(".detail") ? line.nextElementSibling : null;
      return { index, line, detail };
    });
    for (const heading of this.headings) {
      heading.addEventListener("click", () => {
        const descending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.matches(".number");
        onSort(`${descending ? "-" : ""}${heading.dataset.sort}`);
      });
    }
    for (const row of this.rows.filter(({ detail }) => detail)) {
      row.line.addEventListener("click", ({ target }) => {
        const selecting = !target.closest("button") && !getSelection().isCollapsed;
        if (!target.closest("a") && !selecting) this.open(row, !row.line.matches(".open"));
      });
      if (row.line.matches(".open")) onOpen(row);
    }
  }

  open(row, open = true) {
    row.line.classList.toggle("open", open);
    row.line.querySelector("[aria-expanded]").ariaExpanded = open;
    if (open) this.onOpen(row);
  }

  static words(query) {
    return query.toLowerCase().split(/\s+/).filter(Boolean);
  }

  // Whether a word is in what a row shows, open or not, or in its data-words.
  static has(row, word) {
    const parts = () => [...row.line.cells, ...(row.detail?.querySelectorAll(".said") ?? [])].map((part) => part.textContent);
    row.text ??= [...parts(), row.line.dataset.words].join(" ").toLowerCase();
    return row.text.includes(word);
  }

  // Shows the rows that `keep` passes, and gives them. A minus before `sort` turns the order round,
  // and rows without the figure come last either way.
  show(sort = "", keep = () => true) {
    const heading = this.headings.find(({ dataset }) => dataset.sort === sort.replace("-", ""));
    const sign = sort.startsWith("-") ? -1 : 1;
    const shown = this.rows.filter(keep);
    if (heading) {
      const keys = new Map(shown.map((row) => [row, Table.#key(row.line.cells[heading.cellIndex])]));
      const order = (a, b) => (typeof a === "string" ? Table.#collator.compare(a, b) : a - b);
      shown.sort((a, b) => (keys.get(a) === null) - (keys.get(b) === null) || sign * order(keys.get(a), keys.get(b)));
    }
    for (const each of this.headings) each.ariaSort = each !== heading ? null : sign < 0 ? "descending" : "ascending";
    const body = document.createDocumentFragment();
    for (const { line, detail } of shown) body.append(line, ...(detail ? [detail] : []));
    this.element.tBodies[0].replaceChildren(body);
    return shown;
  }

  static #key({ dataset, textContent }) {
    if (dataset.value === undefined) return textContent.trim();
    return dataset.value === "" ? null : Number(dataset.value);
  }
};
