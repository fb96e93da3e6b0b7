// The small chart of each group's geomean.
globalThis.showTrends = (groups, timeline) => {
  "use strict";
  const LEAST_SPAN = 0.06; // a flat history must look flat

  function build(group, c) {
    const times = group.trend.some((ratio) => ratio >= 2);
    const values = Array.from(group.trend, (ratio) => (times ? ratio : 100 * (ratio - 1)));
    const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
    const pad = Math.max(0.12 * (high - low), ((times ? 1 : 100) * LEAST_SPAN - (high - low)) / 2);
    // A null breaks the line at a gap.
    const points = [...group.at.keys()].flatMap((index) => (group.gaps.includes(index) ? [null, index] : [index]));
    const each = (of) => points.map((index) => (index === null ? null : of(index)));
    const x = each((index) => group.at[index]);
    const ends = [group.at[0], group.silent ? timeline.last : group.at.at(-1)];
    return {
      data: [{
        x,
        y: each((index) => values[index]),
        mode: x.length > 30 ? "lines" : "lines+markers",
        line: { color: c.accent, width: x.length > 300 ? 1 : 1.75 },
        marker: { size: 4 },
        fill: group.gaps.length ? "none" : "tozeroy",
        fillcolor: Charts.faint(c.accent, 0.1),
        tip: (at) => [Units.ratio(group.trend[points[at]]), ...timeline.about(x[at])],
      }],
      click: ({ pointIndex }) => {
        const index = points[pointIndex];
        if (index) location.href = timeline.compareUrl(group.at[index - 1], group.at[index], group.testbed);
      },
      layout: {
        hovermode: "x",
        margin: { l: 8, r: 24, t: 6, b: 20 },
        xaxis: { ...timeline.axis(...ends, 0), ticktext: ends.map((column) => timeline.short(column)) },
        yaxis: { ...Charts.valueAxis([times ? 0 : low - pad, high + pad], times ? "×" : "%", 4), zeroline: true, zerolinecolor: c.line },
      },
    };
  }

  for (const figure of document.querySelectorAll("[data-group]")) {
    const chart = figure.querySelector(".chart");
    Charts.show(chart, (c) => build(groups[figure.dataset.group], c));
  }
  Csv.offer("trends-csv", "trends", () => [
    ["group", "testbed", "commit", "subject", "ratio"],
    ...groups.flatMap((group) => Array.from(group.at, (column, index) => [
      group.name, group.testbed, timeline.hashes[column], timeline.subjects[column], Number(group.trend[index].toPrecision(6)),
    ])),
  ]);
};
