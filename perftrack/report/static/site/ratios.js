// Lines up what two commits measured, as `diff` does. The changes and the noise that each row is
// set against were worked out when the site was built.
globalThis.Ratios = (() => {
  "use strict";
  // In the order in which rows are listed: what each is called, and its tone.
  const FINDINGS = {
    broken: ["✕ broken", "bad"],
    missing: ["∅ missing", "bad"],
    regressed: ["▲ confirmed change", "bad"],
    unusual: ["? beyond its usual noise", "unsure"],
    improved: ["▼ confirmed change", "good"],
    machine: ["≠ the machine's change", ""],
    fixed: ["✓ fixed", "good"],
    incomparable: ["≠ the workload changed", ""],
    added: ["+ only in the head", ""],
    unknown: ["? too little history to tell", ""],
    noise: ["= within its usual noise", ""],
  };
  const ORDER = Object.keys(FINDINGS);

  // What one commit measured: for each name a status, and its values by metric. A pair with the
  // other commit comes before the commit's other runs.
  async function sideAt(testbed, column, other, timeline) {
    const [{ rows }, file] = await Promise.all([
      Data.get(`values/${testbed}`),
      Data.get(`values/${testbed}-${Math.floor(column / timeline.perFile)}`),
    ]);
    const own = file.rows.map((row, index) => [rows[row].name, "ok", row, file.values[index * timeline.perFile + (column % timeline.perFile)]]);
    const failures = file.failures.filter(([at]) => at === column).map((failure) => failure.slice(1));
    const pairs = file.pairs.filter(([at, partner]) => at === column && partner === other).map((pair) => pair[2]);
    const side = new Map();
    [[...own.filter((result) => !Number.isNaN(result[3])), ...failures], ...pairs].forEach((results, pair) => {
      for (const [name] of results) side.delete(name);
      for (const [name, status, row, value] of results) {
        if (!side.has(name)) side.set(name, { status, pair, metrics: new Map() });
        if (status === "ok") side.get(name).metrics.set(rows[row].metric, { row: rows[row], value });
      }
    });
    return side;
  }

  function measured(base, head, columns) {
    const { row } = head;
    if (base.row.workload !== row.workload) return { kind: "incomparable" };
    const [before, after] = [base.value * base.row.scale, head.value * row.scale];
    const ratio = before > 0 && after >= 0 ? after / before : null;
    const size = ratio ? Math.log(ratio) : before === after ? 0 : Math.sign(after - before) * Infinity;
    const worse = size * (row.better === "lower" ? 1 : -1);
    const [first, last] = [Math.min(...columns), Math.max(...columns)];
    const between = row.changes.filter((change) => change.to > first && change.from < last);
    const usual = Math.abs(size) <= (row.usual ?? 0) || Math.abs(after - before) < row.least;
    const found = { ratio, worse, fromZero: before === 0 && after > 0, detail: between.map((change) => change.text).join("; ") };
    // Changes that cancel out, or that the two runs do not show, do not account for the row.
    const explained = between.some((change) => (change.verdict === "regressed") === (worse > 0) === (columns[0] < columns[1]));
    if (explained && !usual && between.every((change) => change.refuted)) return { ...found, kind: "machine" };
    if (explained && size && !(usual && (between.length > 1 || head.paired))) return { ...found, kind: worse > 0 ? "regressed" : "improved", between };
    return { ...found, kind: usual ? "noise" : row.usual === null ? "unknown" : "unusual" };
  }

  function rowsOf(name, old, now, columns, pages) {
    const metrics = new Set([now, old].flatMap((side) => [...(side?.metrics.keys() ?? [])]));
    const rows = [...metrics].map((metric) => {
      const [base, head] = [old, now].map((side) => side?.metrics.get(metric) ?? (side?.status === "ok" ? null : side));
      const { row } = head?.row ? head : base;
      const paired = now?.pair > 0 && old?.pair > 0;
      if (base?.row && head?.row) return { ...row, base, head, paired, ...measured(base, { ...head, paired }, columns) };
      const ranBefore = base && base.status !== "skipped";
      return { ...row, base, head, kind: head?.row ? ranBefore ? "fixed" : "added" : head && head.status !== "skipped" ? "broken" : "missing" };
    });
    // A secondary metric needs something to say: a change of its own, or a move that the time does not share.
    const repeats = (row) => rows.some((lead) => !lead.secondary && lead.unit === row.unit && lead.kind !== "noise");
    if (rows.length) return rows.filter((row) => !row.secondary || row.between || (row.kind === "unusual" && !repeats(row)));
    const kind = now && now.status !== "skipped" ? "broken" : "missing";
    const neverRan = [old, now].every((side) => !side || side.status === "skipped");
    return neverRan ? [] : [{ name, title: name, metric: "time", url: pages.get(name), base: old, head: now, kind }];
  }

  async function between(testbed, columns, timeline) {
    const [before, after] = await Promise.all([columns, [...columns].reverse()].map((pair) => sideAt(testbed, ...pair, timeline)));
    const pages = new Map((await Data.get(`values/${testbed}`)).pages);
    const names = [...new Set([...after.keys(), ...before.keys()])];
    const rows = names.flatMap((name) => rowsOf(name, before.get(name), after.get(name), columns, pages)).map((row) => {
      const [finding, tone] = FINDINGS[row.kind];
      const detail = [row.paired && "measured as a pair", row.detail].filter(Boolean).join("; ");
      return { ratio: null, worse: 0, ...row, finding, tone, detail };
    });
    const size = (row) => (row.kind === "improved" ? -row.worse : row.worse);
    return rows.sort((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind) || a.secondary - b.secondary || size(b) - size(a) || 0);
  }

  return { between };
})();
