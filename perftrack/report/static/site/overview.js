// The overview's table: its filters and its order, which the heat map follows.
(async () => {
  "use strict";
  const element = (id) => document.getElementById(id);
  const FILTERS = ["q", "testbed", "group", "param", "status"];
  const shared = [...FILTERS, "sort"].some(Address.get);
  const [overview, commits] = await Promise.all([Data.get("overview"), Data.get("commits")]);
  const timeline = new Timeline(commits);
  const table = new Table(element("table"), { onSort: (sort) => update({ sort }) });
  const rows = table.rows.map(({ index, line }) => ({ ...overview.rows[index], index, url: line.querySelector("a").href }));
  const figure = element("heat");
  let shown = rows;
  let heatMap = null;

  function matches(row, state) {
    const { testbed, group, statuses, params } = rows[row.index];
    const own = { testbed: [testbed], group: [group], status: statuses, param: params };
    return Table.words(state.q).every((word) => Table.has(row, word))
      && Object.entries(own).every(([key, values]) => !state[key] || values.includes(state[key]));
  }

  function show(state) {
    shown = table.show(state.sort || "status", (row) => matches(row, state)).map((row) => rows[row.index]);
    element("found").value = shown.length < rows.length ? `${shown.length} of ${rows.length}` : rows.length;
    element("nothing").hidden = shown.length > 0;
    if (!figure) return;

    figure.hidden = !shown.length;
    element("every-row").hidden = shown.length <= HeatMap.FIRST_ROWS;
    element("every-row").querySelector("span").textContent = `All ${shown.length} rows`;
    const heat = (state.range === "recent" && overview.heat.recent) || overview.heat.all;
    heatMap = new HeatMap(heat, shown, timeline);
    const drawn = new HeatMap(heat, state.rows ? shown : shown.slice(0, HeatMap.FIRST_ROWS), timeline);
    const chart = figure.querySelector(".chart");
    if (shown.length) Charts.show(chart, (c) => drawn.build(chart.clientWidth, c));
  }

  showTrends(overview.groups, timeline);
  const update = Address.bind(element("filters"), show);
  if (shared && ["", "#benchmarks"].includes(location.hash)) {
    if (figure) element("table-card").after(figure);
    element("benchmarks").scrollIntoView();
  }
  Csv.offer("heat-csv", "heat-map", () => heatMap.records());
  Csv.offer("table-csv", "benchmarks", () => [
    [
      "benchmark", "metric", "testbed", "group", "status", "value", "unit", "ratio", "noise", "flops_per_second",
      "vendor_ratio", "vendor_commit", "vendor_outdated", "commits_ago",
    ],
    ...shown.map((r) => [r.name, r.metric, r.testbed, r.group, r.statuses.join(" "), r.latest, r.unit, r.net, r.noise, r.flops, ...r.vendor, r.age]),
  ]);
})();
