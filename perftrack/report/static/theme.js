// What every page does: the theme, and / for search. Runs before the page is drawn, so that a
// stored theme shows without a flash.
(() => {
  "use strict";
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => document.dispatchEvent(new Event("themechange"));
  root.classList.add("scripted");

  // A sandboxed page, such as a CI artifact, may have no storage.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const stored = withStorage((storage) => storage.getItem("perftrack-theme"));
  if (stored) root.dataset.theme = stored;

  document.addEventListener("keydown", (event) => {
    const box = [...document.querySelectorAll("[role=search] input")].find((input) => input.offsetParent);
    if (event.key !== "/" || !box || event.target.matches("input, select")) return;
    event.preventDefault();
    box.focus();
  });
  system.addEventListener("change", announce);
  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : system.matches;
    root.dataset.theme = dark ? "light" : "dark";
    withStorage((storage) => storage.setItem("perftrack-theme", root.dataset.theme));
    announce();
  });
})();
