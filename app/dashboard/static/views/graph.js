// Entities and the facts that link them, drawn with Cytoscape. Labels are painted on a canvas, so they stay text.

import { toast } from "../actions.js";
import { callInScope, Unreachable } from "../api.js";
import { button, empty, fill, h, searchBox } from "../dom.js";
import { plural } from "../format.js";
import { follow } from "../live.js";
import { openDetail, opener } from "./detail.js";

const LABEL_CHARS = 60;
const STARTING_FACTS = 16;
let library;
let drawing;

function loadLibrary() {
  library ??= import("../vendor/cytoscape.esm.min.js").then((module) => module.default);
  return library;
}

addEventListener("themechange", () => drawing?.style(styles()));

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
    const loaded = await Promise.all([loadLibrary(), ...asks]).catch((error) => {
      if (!(error instanceof Unreachable)) toast(error.message);
    });
    if (!loaded || turn !== latest || !canvas.isConnected) return;
    const [cytoscape, ...parts] = loaded;
    if (JSON.stringify(parts) === shown) return;
    shown = JSON.stringify(parts);
    const nodes = new Map(parts.flatMap((part) => part.nodes).map((node) => [node.id, node]));
    const edges = new Map(parts.flatMap((part) => part.edges).map((edge) => [`${edge.source} ${edge.target}`, edge]));
    if (drawing?.container() !== canvas) startDrawing(cytoscape, canvas, expand);
    redraw(nodes, edges);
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

function startDrawing(cytoscape, container, expand) {
  drawing?.destroy();
  drawing = cytoscape({ container, style: styles(), minZoom: 0.2, maxZoom: 1.3, boxSelectionEnabled: false });
  drawing.on("tap", "node", ({ target }) => (target.data("kind") === "fact" ? openDetail : expand)(target.id()));
}

function redraw(nodes, edges) {
  drawing.remove(drawing.elements().filter((element) => !nodes.has(element.id()) && !edges.has(element.id())));
  const randomize = drawing.nodes().empty();
  const short = (label) => (label.length > LABEL_CHARS ? `${label.slice(0, LABEL_CHARS)}…` : label);
  const all = [
    ...[...nodes.values()].map((node) => ({ ...node, label: short(node.label) })),
    ...[...edges].map(([id, edge]) => ({ ...edge, id })),
  ];
  const added = all.filter((data) => drawing.getElementById(data.id).data(data).empty());
  drawing.add(added.map((data, place) => ({ data, position: { x: 300 * Math.cos(place), y: 300 * Math.sin(place) } })));
  if (added.length === 0) return drawing.fit(undefined, 24);
  const spacing = { nodeRepulsion: 60000, idealEdgeLength: 30, nodeOverlap: 40, componentSpacing: 50, padding: 24 };
  drawing.layout({ name: "cose", animate: false, nodeDimensionsIncludeLabels: true, randomize, ...spacing }).run();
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

function styles() {
  const page = getComputedStyle(document.documentElement);
  const colour = (name) => page.getPropertyValue(`--${name}`).trim();
  const rules = {
    node: {
      label: "data(label)",
      color: colour("text"),
      shape: "round-rectangle",
      width: "label",
      height: "label",
      padding: 8,
      "font-family": page.fontFamily,
      "font-size": 13,
      "text-valign": "center",
      "text-wrap": "wrap",
      "text-max-width": 150,
      "background-color": colour("raised"),
      "border-color": colour("strong-line"),
      "border-width": 1,
    },
    'node[kind = "entity"]': {
      color: colour("on-accent"),
      "background-color": colour("accent"),
      "border-width": 0,
      "font-size": 15,
      "font-weight": 600,
    },
    'node[state = "superseded"]': { color: colour("muted"), "border-style": "dashed" },
    'node[state = "conflict"]': { "border-color": colour("warn") },
    edge: { width: 1.5, "line-color": colour("strong-line"), "curve-style": "straight" },
    'edge[kind = "superseded_by"]': {
      "line-style": "dashed",
      "target-arrow-shape": "triangle",
      "target-arrow-color": colour("strong-line"),
    },
  };
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}
