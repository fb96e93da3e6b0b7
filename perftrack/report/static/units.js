// The one number formatter of all pages. It gives the same forms as perftrack/units.py.
globalThis.Units = (() => {
  "use strict";
  const prefixed = (base, prefixes, unit) => prefixes.map((prefix, power) => [base ** power, prefix + unit]).reverse();
  const STEPS = new Map([
    ["s", [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]]],
    ["B", prefixed(1024, ["", "Ki", "Mi", "Gi", "Ti"], "B")],
    ...["FLOP/s", "B/s"].map((unit) => [unit, prefixed(1000, ["", "k", "M", "G", "T", "P"], unit)]),
  ]);
  const WORDS = [[1e12, "trillion"], [1e9, "billion"], [1e6, "million"]];

  // What to divide values by, and what the unit is then called.
  function scale(unit, typical) {
    const steps = typical ? STEPS.get(unit) : null;
    return steps?.find(([size]) => Math.abs(typical) >= size) ?? steps?.at(-1) ?? [1, unit];
  }

  function figure(exact, digits) {
    const value = Number(exact.toPrecision(digits));
    const size = Math.abs(value);
    if (size >= 1e15 || (size && size < 1e-4)) return value.toExponential().replace(/e([+-])(\d)$/, "e$10$2");
    const word = WORDS.find(([least]) => size >= least);
    if (word) return `${figure(value / word[0], digits)} ${word[1]}`;
    return size >= 1e4 ? value.toLocaleString("en") : String(value);
  }

  return {
    scale,
    // The values of one axis share the scale of a `typical` one, and may need more digits.
    value(value, unit, { typical = value, digits = 4 } = {}) {
      const [size, name] = scale(unit, typical);
      return `${figure(value / size, digits)}${name && !"×%".includes(name) ? " " : ""}${name}`;
    },
    ratio(ratio) {
      if (ratio >= 2) return ratio < 1000 ? `${ratio.toPrecision(3)}×` : ">1000×";
      const percent = Math.abs(100 * (ratio - 1)).toFixed(1);
      return `${percent === "0.0" ? "" : ratio > 1 ? "+" : "-"}${percent}%`;
    },
    count: (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`,
  };
})();
