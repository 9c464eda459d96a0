// Entities and the facts that link them: a drawing, and the same as a list for the keyboard.

import { toast } from "../actions.js";
import { callInScope, Unreachable } from "../api.js";
import { button, empty, fill, h, searchBox } from "../dom.js";
import { plural } from "../format.js";
import { follow } from "../live.js";
import { openDetail, opener } from "./detail.js";

const STARTING_FACTS = 12;

export function graphView() {
  const request = { query: "", superseded: false, limit: STARTING_FACTS };
  const expanded = new Set();
  const canvas = h(".canvas", { role: "img", "aria-label": "The graph. The list beside it holds the same." });
  const outline = h("aside.outline");
  const summary = h("span.muted");
  let shown;
  let latest = 0;

  async function refresh() {
    const turn = ++latest;
    const asks = ["", ...expanded].map((expand) => callInScope("graph", { ...request, expand }));
    const loaded = await Promise.all([import("../drawing.js"), ...asks]).catch((error) => {
      if (!(error instanceof Unreachable)) toast(error.message);
    });
    if (!loaded || turn !== latest || !canvas.isConnected) return;
    const [{ draw }, ...parts] = loaded;
    if (JSON.stringify(parts) === shown) return;
    shown = JSON.stringify(parts);
    const nodes = new Map(parts.flatMap((part) => part.nodes).map((node) => [node.id, node]));
    const edges = new Map(parts.flatMap((part) => part.edges).map((edge) => [`${edge.source} ${edge.target}`, edge]));
    draw(canvas, nodes, edges, (node) => (node.kind === "fact" ? openDetail : expand)(node.id));
    const facts = [...nodes.values()].filter((node) => node.kind === "fact").length;
    summary.textContent = `${facts} of ${plural(parts[0].total_facts, "fact")}`;
    const focused = document.activeElement.dataset.key;
    fill(outline, nodes.size ? drawOutline(nodes, edges, expand) : drawNothing(request.query));
    if (focused) outline.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
  }

  function expand(id) {
    expanded.add(id);
    refresh();
  }

  function restart(changed) {
    Object.assign(request, changed);
    expanded.clear();
    refresh();
  }

  const past = h("input", { type: "checkbox", onchange: () => restart({ superseded: past.checked }) });
  follow(canvas, refresh);
  refresh();
  return [
    h("h1", "Graph"),
    h(
      ".toolbar",
      searchBox("Search entities", (query) => restart({ query })),
      h("label", past, "Superseded facts"),
      summary,
    ),
    h(".card.graph", canvas, outline),
    h("p.muted", "Click an entity to expand it, or a fact to open it. Drag to move and scroll to zoom."),
  ];
}

function drawOutline(nodes, edges, expand) {
  const entities = [...nodes.values()].filter((node) => node.kind === "entity");
  return entities.map((entity) => {
    const linked = [...edges.values()].filter((edge) => edge.target === entity.id);
    const more = entity.degree - linked.length;
    return h(
      ".entry",
      h(".row", h("strong.grow", entity.label), more > 0 && button(`+${more}`, () => expand(entity.id), entity.id)),
      linked.map((edge) => opener(edge.source, nodes.get(edge.source).label)),
    );
  });
}

const drawNothing = (query) =>
  query
    ? empty("No entity matches", "Try a part of its name.")
    : empty("No facts yet", "They are learned every few turns. Run /memory-consolidate in Pi to learn now.");
