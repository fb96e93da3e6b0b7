// A chart's tooltip. Plotly's own is cut off, or not drawn at all, where its chart is small.
globalThis.Tooltip = (() => {
  "use strict";
  const MARGIN = 8;
  const OFFSET = 14;
  const tip = Object.assign(document.createElement("div"), { className: "hovertext", role: "tooltip" });
  const hide = () => tip.remove();
  addEventListener("scroll", hide, { passive: true });

  // Beside the pointer, and always within the window. The first line is bold.
  function show(chart, lines, { clientX, clientY }) {
    tip.replaceChildren(...lines.filter(Boolean).map((textContent) => Object.assign(document.createElement("div"), { textContent })));
    chart.append(tip);
    const { clientWidth, clientHeight } = document.documentElement;
    const fit = (at, size, room) => `${Math.max(MARGIN, at + OFFSET + size + MARGIN > room ? at - OFFSET - size : at + OFFSET)}px`;
    Object.assign(tip.style, { left: 0, top: 0 });
    Object.assign(tip.style, { left: fit(clientX, tip.offsetWidth, clientWidth), top: fit(clientY, tip.offsetHeight, clientHeight) });
  }

  return { show, hide };
})();
