// Downloading what a view shows.
globalThis.Csv = (() => {
  "use strict";

  // A spreadsheet runs text that begins like a formula, quoted or not. An apostrophe stops it.
  function cell(value) {
    if (typeof value !== "string") return Number.isFinite(value) || typeof value === "boolean" ? value : "";
    return `"${(/^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
  }

  function save(name, rows) {
    // Without the byte-order mark Excel does not read the file as UTF-8.
    const lines = ["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\r\n`)];
    const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  return {
    // The button with this id, if the page has it, saves what `rows()` then gives.
    offer(id, name, rows) {
      document.getElementById(id)?.addEventListener("click", async () => save(name, await rows()));
    },
  };
})();
