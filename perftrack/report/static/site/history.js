// The chart of one benchmark's history. A track has segments, one for each workload it has had.
globalThis.HistoryChart = (() => {
  "use strict";
  const ROOM_FOR_A_DOT = 7;
  const MOST_MARKER_LABELS = 12;
  const LEAST_SPAN = 0.1; // of the value: a flat history must look flat

  // What is plotted: its unit, whether up is better, and how a segment's value becomes it.
  function quantity(kind, track) {
    const newest = track.segments.at(-1) ?? { unit: "s", better: "lower" };
    if (kind === "vendor") {
      return { unit: "×", higher: true, of: (segment, value, index) => (segment.vendor?.[index] ?? NaN) / value };
    }
    if (kind === "throughput") {
      const [work, unit] = newest.flops ? ["flops", "FLOP/s"] : newest.bytes ? ["bytes", "B/s"] : [null, "calls/s"];
      return { unit, higher: true, of: (segment, value) => (work ? segment[work] ?? NaN : 1) / value };
    }
    const of = (segment, value) => (segment.unit === newest.unit ? value : NaN);
    return { unit: newest.unit, higher: newest.better === "higher", of };
  }

  function pointsOf(track, { plotted, from, to, log }) {
    return track.segments.flatMap((segment) => {
      const changes = new Map(segment.changes.map((change) => [change.index, change]));
      return Array.from(segment.at, (x, index) => ({
        x, y: plotted.of(segment, segment.values[index], index), segment, change: changes.get(index),
      }));
    }).filter(({ x, y }) => x >= from && x <= to && Number.isFinite(y) && (y > 0 || !log));
  }

  // The line is broken at a failure and at a new workload.
  function line(track, points, style, view, size) {
    const failed = track.failures.map(([column]) => column);
    const [x, y, text] = [[], [], []];
    points.forEach((point, index) => {
      const before = points[index - 1];
      if (before && (before.segment !== point.segment || failed.some((at) => at > before.x && at < point.x))) {
        for (const list of [x, y, text]) list.push(null);
      }
      const change = point.change ? `, ${point.change.verdict} by ${point.change.size}` : "";
      const name = view.tracks.length > 1 ? `<br>${Charts.text(view.label(track))}` : "";
      x.push(point.x);
      y.push(point.y / size);
      text.push(`<b>${Charts.text(Units.value(point.y, view.plotted.unit))}</b>${change}${name}<br>${view.timeline.hover(point.x)}`);
    });
    // Without dots, a point that has no neighbour would not show at all.
    const lone = x.map((_, index) => (x[index - 1] ?? x[index + 1] ?? null) === null);
    const few = points.length <= view.width / ROOM_FOR_A_DOT;
    return {
      x, y, text,
      name: Charts.text(Charts.tail(view.label(track), Math.floor(view.width / 8))),
      showlegend: true,
      mode: few || lone.includes(true) ? "lines+markers" : "lines",
      line: { color: style.color, width: few ? 1.75 : 1 },
      marker: { ...style, size: few ? 5 : lone.map((alone) => (alone ? 5 : 0)), opacity: 1, line: { width: 0 } },
      hoverinfo: "text",
    };
  }

  function bands(track, { plotted, from, to }, size, c) {
    return track.segments.flatMap((segment) => segment.stretches.flatMap(([start, end, level, sigma]) => {
      const [left, right] = [Math.max(from, segment.at[start]) - 0.5, Math.min(to, segment.at[end - 1]) + 0.5];
      const [low, high] = [-2, 2].map((k) => plotted.of(segment, level * Math.exp(k * sigma)) / size);
      if (sigma === null || left >= right || !Number.isFinite(low + high)) return [];
      return [{
        name: "noise", x: [left, right, right, left], y: [low, low, high, high], mode: "none",
        fill: "toself", fillcolor: Charts.faint(c.accent, 0.14), hoverinfo: "skip",
      }];
    }));
  }

  function changes(points, size, c, labelled) {
    const marked = points.filter((point) => point.change);
    const marks = marked.map(({ change }) => Charts.mark(change.verdict, c));
    return {
      name: "changes",
      x: marked.map((point) => point.x),
      y: marked.map((point) => point.y / size),
      mode: labelled && marked.length <= MOST_MARKER_LABELS ? "markers+text" : "markers",
      text: marked.map(({ change }) => `<b>${Charts.text(change.size)}</b> `),
      textposition: "middle left",
      textfont: { color: marks.map((mark) => mark.color), size: 12 },
      marker: {
        size: 13,
        color: marks.map((mark) => mark.color),
        symbol: marks.map((mark, index) => mark.symbol + (marked[index].change.confirmed ? "" : "-open")),
        line: { color: c.card, width: 1.5 },
      },
      cliponaxis: false,
      hoverinfo: "skip",
    };
  }

  // Failures and markers have no value, so they stand on an axis of their own, from 0 to 1.
  function failures(track, { from, to, timeline }, c) {
    const inside = track.failures.filter(([column]) => column >= from && column <= to);
    return {
      name: "failures", yaxis: "y2", mode: "markers",
      x: inside.map(([column]) => column),
      y: inside.map(() => 0.03),
      text: inside.map(([column, status]) => `<b>${status.replace("_", " ")}</b><br>${timeline.hover(column)}`),
      marker: { ...Charts.mark("broken", c), size: 9 },
      hoverinfo: "text",
    };
  }

  function markers(track, { from, to, timeline, width }, c) {
    const own = timeline.markers.filter((m) => m.at >= from && m.at <= to && (m.testbed ?? track.testbed) === track.testbed);
    const columns = [...new Set(own.map((marker) => marker.at))].sort((a, b) => a - b);
    const at = (column) => own.filter((marker) => marker.at === column);
    const isTag = (column) => at(column).every((marker) => marker.kind === "tag");
    // Labels go from the newest backwards, wherever there is room for one.
    let free = Infinity;
    const labels = [...columns].reverse().map((column) => {
      const label = Charts.tail(at(column).map((marker) => marker.label).join(", "), 24);
      const right = ((column - from) / (to - from || 1)) * (width - 80);
      if (right > free) return "";
      free = right - 7 * label.length - 16;
      return Charts.text(label);
    }).reverse();
    return {
      trace: {
        name: "markers", yaxis: "y2", mode: "markers+text", cliponaxis: false,
        x: columns,
        y: columns.map(() => 1),
        text: labels,
        textposition: "top left",
        hovertext: columns.map((column) => at(column).map((m) => Charts.text(m.detail ?? `tag ${m.label}`)).join("<br>")),
        hoverinfo: "text",
        marker: { size: 7, color: columns.map((x) => (isTag(x) ? c.neutral : c.unsure)), symbol: columns.map((x) => (isTag(x) ? "circle" : "diamond")) },
      },
      shapes: columns.slice(-100).map((x) => upright(x, { color: isTag(x) ? c.line : c.unsure, width: 1, dash: "dot" })),
    };
  }

  const upright = (x, style) => ({ type: "line", layer: "below", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: style });

  function rangeOf(values, log) {
    if (!values.length) return [0, 1];
    const scaled = log ? values.map(Math.log10) : values;
    const [low, high] = [scaled.reduce((a, b) => Math.min(a, b)), scaled.reduce((a, b) => Math.max(a, b))];
    const least = log ? Math.log10(1 + LEAST_SPAN) : LEAST_SPAN * Math.abs(high) || 1;
    const pad = Math.max(0.1 * (high - low), (least - (high - low)) / 2);
    return [low - pad, high + pad];
  }

  // The first of `view.tracks` is the page's own; the rest are laid over it.
  function build(view, c) {
    const { tracks, plotted, timeline, log, selected } = view;
    const points = tracks.map((track) => pointsOf(track, view));
    const [size, unit] = Units.scale(plotted.unit, points[0].at(-1)?.y);
    const noise = bands(tracks[0], view, size, c);
    const marked = markers(tracks[0], view, c);
    const parity = plotted.unit === "×" ? [1] : [];
    const values = [...points.flat().map((point) => point.y / size), ...noise.flatMap((band) => band.y), ...parity];
    const range = rangeOf(values, log);
    const style = (index) => ({ ...Charts.series(index), ...(index ? {} : { color: c.accent }) });
    const data = [
      ...noise,
      ...tracks.map((track, index) => line(track, points[index], style(index), view, size)),
      ...points.map((own, index) => changes(own, size, c, index === 0)),
      failures(tracks[0], view, c),
      marked.trace,
    ];
    const legendRows = tracks.length > 1 ? Math.ceil(tracks.length / Math.max(1, Math.floor(view.width / 380))) : 0;
    return {
      data: data.map((trace) => ({ showlegend: false, ...trace })),
      layout: {
        height: (view.width < 600 ? 280 : 380) + 20 * legendRows,
        margin: { l: 8, r: 32, t: 24, b: 40 },
        showlegend: tracks.length > 1,
        legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom", maxheight: 200 },
        hoverdistance: 40,
        // On a touch screen a drag has to scroll the page.
        dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
        xaxis: { ...timeline.axis(view.from, view.to, view.width), fixedrange: false },
        yaxis: {
          range, visible: values.length > 0, ticksuffix: `${unit === "×" ? "" : " "}${Charts.text(unit)} `,
          ...(log && Charts.logAxis(...range, (tick) => `${Charts.text(Units.value(tick * size, plotted.unit))} `)),
        },
        yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
        shapes: [
          ...marked.shapes,
          ...(selected >= view.from && selected <= view.to ? [upright(selected, { color: Charts.faint(c.accent, 0.45), width: 1.5 })] : []),
          ...parity.map((y) => ({ type: "line", layer: "below", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color: c.muted, width: 1 } })),
        ],
      },
    };
  }

  return { quantity, build };
})();
