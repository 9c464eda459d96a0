// The page's frame: which view, which project and which theme.

import { call, scope } from "./api.js";
import { fill, h } from "./dom.js";
import { keepRefreshing } from "./live.js";
import { graphView } from "./views/graph.js";
import { injectionsView } from "./views/injections.js";
import { memoriesView } from "./views/memories.js";
import { overviewView } from "./views/overview.js";

const VIEWS = new Map([
  ["#overview", overviewView],
  ["#memories", memoriesView],
  ["#graph", graphView],
  ["#injections", injectionsView],
]);

function showView() {
  const hash = VIEWS.has(location.hash) ? location.hash : "#overview";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === hash ? "page" : null;
  fill(document.querySelector("#view"), VIEWS.get(hash)());
}

async function offerProjects() {
  const { current, projects } = await call("projects");
  const chooser = document.querySelector("#project");
  const label = ({ name, root }) => (projects.filter((other) => other.name === name).length > 1 ? root : name);
  const options = projects.map((project) => h("option", { value: project.id }, label(project)));
  fill(chooser, options, h("option", { value: "" }, "All projects"));
  chooser.value = current;
  chooser.addEventListener("change", () => {
    Object.assign(scope, { project: chooser.value, all: !chooser.value });
    showView();
  });
}

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    document.documentElement.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    dispatchEvent(new Event("themechange"));
  };
  system.addEventListener("change", apply);
  document.querySelector("#theme").addEventListener("click", () => {
    localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    apply();
  });
  apply();
}

function focusSearchOnSlash(event) {
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  document.querySelector("main input[type=search], main textarea")?.focus();
}

history.replaceState(null, "", location.pathname + location.hash); // the token in the link is spent
followTheme();
addEventListener("hashchange", showView);
addEventListener("keydown", focusSearchOnSlash);
showView();
keepRefreshing();
await offerProjects();
