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
  for (const form of document.querySelectorAll("form:not([action])")) {
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", ({ target }) => {
      set({ [target.name]: target.type === "checkbox" && !target.checked ? "" : target.value });
    });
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
    form.addEventListener("input", () => update({}));
    update({});
    return update;
  }

  return { get, set, bind };
})();
