// What a page shows is in its URL's query, so that every view can be shared.
globalThis.Address = (() => {
  "use strict";
  const query = new URLSearchParams(location.search);
  const get = (name) => query.get(name) ?? "";

  // An empty value is the default, and is left out.
  function set(values) {
    for (const [name, value] of Object.entries(values)) {
      if (value) query.set(name, value);
      else query.delete(name);
    }
    const url = new URL(location);
    url.search = query;
    try {
      history.replaceState(null, "", url);
    } catch {
      // A sandboxed page may not change its URL. It works all the same.
    }
  }

  // From the start, so that nothing is lost that is typed while a page's data loads.
  const viewForm = (target) => target.closest("form:not([action])");
  document.addEventListener("submit", (event) => viewForm(event.target) && event.preventDefault());
  document.addEventListener("input", ({ target }) => {
    if (viewForm(target)) set({ [target.name]: target.type === "checkbox" && !target.checked ? "" : target.value });
  }, { capture: true });

  // A shared URL may ask for a choice that the page no longer has. It is dropped, and the page says so.
  function dropMissing(form) {
    const offers = (select) => [...select.options].some(({ value }) => value === get(select.name));
    const missing = [...form.querySelectorAll("select[data-filter]")].filter((select) => get(select.name) && !offers(select));
    if (!missing.length) return;
    const said = missing.map((select) => `${select.ariaLabel.toLowerCase()} “${get(select.name)}”`).join(" or the ");
    const notice = Object.assign(document.createElement("p"), { className: "notice", role: "status" });
    notice.textContent = `Nothing here has the ${said} any more, so that filter is off.`;
    form.before(notice);
    set(Object.fromEntries(missing.map((select) => [select.name, ""])));
  }

  // Keeps a form's controls and the query alike. Calls `show(state)` now and after each change,
  // and gives a function that changes the state from outside.
  function bind(form, show) {
    const controls = [...form.querySelectorAll("[name]")];
    function update(values) {
      set(values);
      for (const control of controls) {
        const value = get(control.name);
        if (control.type === "checkbox" || control.type === "radio") control.checked = control.value === value;
        else if (control.value !== value) control.value = value;
        if (control.selectedIndex === -1) control.selectedIndex = 0;
      }
      show(new Proxy({}, { get: (_, name) => get(name) }));
    }
    dropMissing(form);
    form.addEventListener("input", () => update({}));
    update({});
    return update;
  }

  return { get, set, bind };
})();
