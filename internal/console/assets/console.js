// Every page works without this file. It adds the theme switch, shortcuts and live figures.
"use strict";

const root = document.documentElement;
const all = (selector) => [...document.querySelectorAll(selector)];

// Before the first paint, so that the page does not flash.
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
}

// The link printed at start has the token in its fragment, which reaches no server, proxy or log.
// It replaces any session there is, or the read-only link would open with an operator's rights.
function signInFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = Object.assign(document.createElement("form"), { method: "post", action: "/sign-in", hidden: true });
  for (const [name, value] of Object.entries({ token, next: location.pathname + location.search })) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  document.body.appendChild(form).submit();
}

// A page with data-refresh is fetched again, and its data-live parts are replaced, until it comes without.
// A page that is slow to make is fetched less often, so that an open tab is never much of a load on Postgres.
async function refresh(lastTook = 0) {
  const main = document.querySelector("main");
  if (!main.dataset.refresh) return;
  await new Promise((resolve) => setTimeout(resolve, Math.max(Number(main.dataset.refresh), 10 * lastTook)));
  const started = performance.now();
  if (!document.hidden) {
    let fresh = null;
    try {
      const response = await fetch(location.href);
      if (response.status === 401) return location.reload();
      if (response.ok) fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    } catch {
      // The notice below says so, and the next round tries again.
    }
    document.getElementById("stale").hidden = fresh !== null;
    if (fresh) {
      all("[data-live]").forEach((part) => replace(part, fresh.getElementById(part.id)));
      main.dataset.refresh = fresh.querySelector("main").dataset.refresh ?? "";
    }
  }
  refresh(Math.min(performance.now() - started, 30_000));
}

// replace keeps the keyboard's place, and leaves alone a part in which text is selected.
function replace(part, fresh) {
  const selection = getSelection();
  if (!fresh || part.innerHTML === fresh.innerHTML || (!selection.isCollapsed && part.contains(selection.anchorNode))) return;
  const controls = () => [...part.querySelectorAll("a, button")];
  const focused = controls().find((control) => control === document.activeElement);
  const target = (control) => control.href ?? control.textContent;
  part.replaceChildren(...fresh.childNodes);
  if (focused) controls().find((control) => target(control) === target(focused))?.focus({ preventScroll: true });
}

function moveInRows(step) {
  const links = all("a[data-row]");
  const at = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, at + step))]?.focus();
}

// Ticked rows take the place of the filter as what the list's buttons act on.
function showTicked() {
  const ticked = all("input[name=id]:checked").length;
  for (const scope of all("[data-scope]")) scope.textContent = ticked ? `${ticked} ticked` : scope.dataset.scope;
}

// A second click on a confirmation would hide the result of the first.
function submitOnce(event) {
  if ("once" in event.target.dataset && event.submitter) event.submitter.disabled = true;
}

let afterG = false;

function shortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const go = afterG && all("nav a[data-key]").find((link) => link.dataset.key === event.key);
  afterG = event.key === "g";
  const action = go ? () => go.click() : {
    "/": () => document.getElementById("find")?.focus(),
    "?": () => document.getElementById("keys")?.togglePopover(),
    j: () => moveInRows(1),
    k: () => moveInRows(-1),
    x: () => event.target.closest("tr")?.querySelector("input[name=id]")?.click(),
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}

addEventListener("keydown", shortcut);
addEventListener("hashchange", signInFromLink);
addEventListener("submit", submitOnce);
addEventListener("change", showTicked);
addEventListener("pageshow", showTicked);
addEventListener("DOMContentLoaded", () => {
  signInFromLink();
  document.getElementById("theme")?.addEventListener("click", switchTheme);
  refresh();
});
