// Text inside charts, which cannot wrap or scroll by itself.
globalThis.Labels = (() => {
  "use strict";
  // Plotly reads labels as HTML.
  const text = (label) => label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const tail = (letters, room) => (letters.length > room ? `…${letters.slice(1 - room).join("")}` : letters.join(""));

  // Distinct names get distinct labels of at most `room` characters. The end of a name says the
  // most; names that end alike also show the place at which they first differ.
  function shorten(names, room) {
    const alike = new Map();
    for (const name of new Set(names)) {
      const end = tail([...name], room);
      alike.set(end, [...(alike.get(end) ?? []), name]);
    }
    const labels = new Map();
    for (const [end, group] of alike) {
      const spelt = group.map((name) => [...name]);
      let from = group.length > 1 ? spelt[0].findIndex((letter, at) => spelt.some((other) => other[at] !== letter)) : 0;
      const half = Math.floor(room / 2);
      from = Math.max(0, from - Math.min(4, Math.floor(half / 3)));
      const own = spelt.map((letters) => {
        const start = `${from ? "…" : ""}${letters.slice(from, from + half - 1).join("")}`;
        return group.length > 1 ? start + tail(letters, room - half) : end;
      });
      own.forEach((label, at) => labels.set(group[at], own.indexOf(label) < own.lastIndexOf(label) ? `${label} #${at + 1}` : label));
    }
    return names.map((name) => labels.get(name));
  }

  return { text, shorten };
})();
