// The measured commits in git's order. A chart's x is an index into them, called a column.
globalThis.Timeline = class {
  constructor(commits) {
    Object.assign(this, commits);
    this.last = this.hashes.length - 1;
  }

  short(column) {
    return this.hashes[column].slice(0, 7);
  }

  // The column of a tag, or of the start of one hash; otherwise -1.
  find(text) {
    const tag = this.markers.find((marker) => marker.exact && marker.label === text);
    if (tag) return tag.at;
    const starts = (hash) => hash.startsWith(text.toLowerCase());
    const column = text.length < 4 ? -1 : this.hashes.findIndex(starts);
    return column === this.hashes.findLastIndex(starts) ? column : -1;
  }

  hover(column) {
    const subject = [...this.subjects[column]];
    const room = Math.min(72, Math.floor(innerWidth / 11));
    const clipped = subject.length > room ? `${subject.slice(0, room - 1).join("")}…` : subject.join("");
    return `${Charts.text(clipped)}<br>${this.short(column)} · ${this.dates[column]}`;
  }

  // Ticks are named by us: Plotly would read a hash such as 1234e56 as a number.
  axis(from, to, width) {
    const ticks = Math.min(to - from + 1, Math.max(2, Math.floor(width / 130)));
    const tickvals = Array.from({ length: ticks }, (_, k) => from + Math.round(((to - from) * k) / (ticks - 1 || 1)));
    const pad = Math.max(0.5, 0.015 * (to - from));
    return {
      tickvals,
      ticktext: tickvals.map((column) => `${this.short(column)}<br>${this.dates[column]}`),
      tickangle: 0,
      range: [from - pad, to + pad],
      showgrid: false,
    };
  }

  report(base, head, testbed) {
    const wanted = [this.hashes[base], this.hashes[head], testbed];
    const found = this.reports.find((report) => wanted.every((part, index) => report[index] === part));
    return found && Data.root + found[3];
  }

  compareUrl(base, head, testbed) {
    const [from, to] = [base, head].map((column) => this.hashes[column].slice(0, 12));
    return `${Data.root}compare.html?${new URLSearchParams({ base: from, head: to, testbed })}`;
  }
};
