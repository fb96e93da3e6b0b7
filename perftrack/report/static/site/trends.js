// The small chart of each group's geomean.
globalThis.showTrends = (groups, timeline) => {
  "use strict";
  const LEAST_SPAN = 0.06; // a flat history must look flat

  function build(group, c) {
    const x = [...group.at];
    const times = group.trend.some((ratio) => ratio >= 2);
    const y = Array.from(group.trend, (ratio) => (times ? ratio : 100 * (ratio - 1)));
    const [low, high] = [y.reduce((a, b) => Math.min(a, b)), y.reduce((a, b) => Math.max(a, b))];
    const pad = Math.max(0.12 * (high - low), ((times ? 1 : 100) * LEAST_SPAN - (high - low)) / 2);
    const ends = [x[0], x.at(-1)];
    return {
      data: [{
        x, y,
        mode: x.length > 30 ? "lines" : "lines+markers",
        line: { color: c.accent, width: x.length > 300 ? 1 : 1.75 },
        marker: { size: 4 },
        fill: "tozeroy",
        fillcolor: Charts.faint(c.accent, 0.1),
        text: x.map((column, index) => `<b>${Units.ratio(group.trend[index])}</b><br>${timeline.hover(column)}`),
        hoverinfo: "text",
      }],
      click: ({ pointIndex }) => {
        if (pointIndex) location.href = timeline.compareUrl(x[pointIndex - 1], x[pointIndex], group.testbed);
      },
      layout: {
        hovermode: "x",
        margin: { l: 8, r: 24, t: 6, b: 20 },
        xaxis: { ...timeline.axis(...ends, 0), ticktext: ends.map((column) => timeline.short(column)) },
        yaxis: { range: [times ? 0 : low - pad, high + pad], ticksuffix: times ? "× " : "% ", nticks: 5, zeroline: true, zerolinecolor: c.line },
      },
    };
  }

  for (const figure of document.querySelectorAll("[data-group]")) {
    Charts.show(figure.querySelector(".chart"), (c) => build(groups[figure.dataset.group], c));
  }
  Csv.offer("trends-csv", "trends", () => [
    ["group", "testbed", "commit", "subject", "ratio"],
    ...groups.flatMap((group) => Array.from(group.at, (column, index) => [
      group.name, group.testbed, timeline.hashes[column], timeline.subjects[column], Number(group.trend[index].toPrecision(6)),
    ])),
  ]);
};
