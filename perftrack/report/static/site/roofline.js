// Throughput against arithmetic intensity, under a roof for each of the hardware's peaks.
globalThis.roofline = (points, width, c) => {
  "use strict";
  const logs = (values) => values.filter(Boolean).map(Math.log10);
  const roofs = new Map();
  for (const { peak_flops: flops, peak_bytes: bytes, precision } of points) {
    if (!flops || !bytes) continue;
    if (!roofs.has(flops)) roofs.set(flops, { flops, bytes, precisions: new Set() });
    roofs.get(flops).precisions.add(precision);
  }
  const ridges = [...roofs.values()].map((roof) => roof.flops / roof.bytes);
  const across = logs([...points.map((point) => point.intensity), ...ridges]);
  const [left, right] = [Math.min(...across) - 0.3, Math.max(...across) + (roofs.size ? 0.9 : 0.3)];
  const up = logs([...points.map((point) => point.flops), ...roofs.keys()]);
  const [bottom, top] = [Math.min(...up) - 0.3, Math.max(...up) + 0.3];

  const lines = [...roofs.values()].map(({ flops, bytes, precisions }) => ({
    name: "roof",
    x: [10 ** left, flops / bytes, 10 ** right],
    y: [bytes * 10 ** left, flops, flops],
    mode: "lines+text",
    text: ["", "", Charts.text([[...precisions].join(", "), width > 600 ? Units.value(flops, "FLOP/s") : ""].filter(Boolean).join(": "))],
    textposition: "top left",
    marker: { size: 6 },
    line: { color: c.neutral, width: 1.25 },
    hoverinfo: "skip",
    showlegend: false,
  }));
  const groups = [...new Set(points.map((point) => point.group))];
  const dots = groups.map((group, index) => {
    const own = points.filter((point) => point.group === group);
    return {
      name: Charts.text(group),
      mode: "markers",
      x: own.map((point) => point.intensity),
      y: own.map((point) => point.flops),
      customdata: own.map((point) => point.url),
      text: own.map((point) => [
        `<b>${Charts.text(point.name)}</b>`,
        `${Units.value(point.flops, "FLOP/s")} at ${Units.value(point.intensity, "FLOP/B")}`,
        ...(point.share ? [`${(100 * point.share).toFixed(0)}% of the roof`] : []),
      ].join("<br>")),
      marker: { ...Charts.series(index), size: 9, opacity: 0.85, line: { color: c.card, width: 1 } },
      hoverinfo: "text",
    };
  });
  return {
    data: [...lines, ...dots],
    click: ({ customdata }) => { if (customdata) location.href = customdata; },
    layout: {
      height: 460,
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: { ...Charts.logAxis(left, right, (value) => Units.value(value, "")), title: { text: width < 500 ? "FLOP/s against FLOP per byte" : "FLOP per byte" } },
      yaxis: Charts.logAxis(bottom, top, (value) => `${Units.value(value, "FLOP/s").replace(width < 500 ? "FLOP/s" : "", "")} `),
    },
  };
};
