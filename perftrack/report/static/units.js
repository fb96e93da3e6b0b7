// Numbers as people read them, in the same forms as perftrack's tables.
globalThis.Units = (() => {
  "use strict";
  const TIMES = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];
  const RATES = ["FLOP/s", "B/s", "calls/s"];
  const PREFIXES = [[1e15, "P"], [1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]];

  // What to divide values by, and what the unit is then called.
  function scale(unit, typical) {
    const steps = unit === "s" ? TIMES : RATES.includes(unit) ? PREFIXES.map(([size, p]) => [size, p + unit]) : null;
    if (!steps || !typical) return [1, unit];
    return steps.find(([size]) => Math.abs(typical) >= size) ?? steps.at(-1);
  }

  return {
    scale,
    value(value, unit) {
      const [size, name] = scale(unit, value);
      return `${Number((value / size).toPrecision(4))}${name && name !== "×" ? " " : ""}${name}`;
    },
    ratio(ratio) {
      if (ratio >= 2) return ratio < 1000 ? `${ratio.toPrecision(3)}×` : ">1000×";
      const percent = Math.abs(100 * (ratio - 1)).toFixed(1);
      return `${percent === "0.0" ? "" : ratio > 1 ? "+" : "-"}${percent}%`;
    },
    count: (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`,
  };
})();
