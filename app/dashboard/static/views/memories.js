// Facts, notes and episodes: search, filter, fix, and settle conflicts.

import { change, memoryActions } from "../actions.js";
import { callInScope } from "../api.js";
import { button, empty, h, searchBox, select } from "../dom.js";
import { count, plural } from "../format.js";
import { live } from "../live.js";
import { opener } from "./detail.js";
import { itemLabels, quotation } from "./item.js";

const PAGE_SIZE = 25;
const KINDS = { "": "All kinds", fact: "Facts", note: "Notes", episode: "Episodes" };
const STATES = {
  current: "Current",
  pinned: "Pinned",
  stale: "Possibly stale",
  conflict: "In conflict",
  superseded: "Superseded",
  archived: "Archived",
  forgotten: "Forgotten",
  all: "Any state",
};

export function memoriesView() {
  const filter = { query: "", kind: null, tag: "", state: "current", offset: 0, limit: PAGE_SIZE };
  const narrow = (changed) => {
    Object.assign(filter, { offset: 0 }, changed);
    list.refresh({ force: true });
  };
  const list = live(
    () => callInScope("list", filter),
    (page) => (page.total ? drawPage(page, narrow) : drawNothing(filter)),
  );
  return [
    h("h1", "Memories"),
    live(() => callInScope("conflicts"), drawConflicts),
    h(
      ".toolbar",
      searchBox("Search memories", (query) => narrow({ query })),
      select("Kind", KINDS, (kind) => narrow({ kind: kind || null })),
      select("State", STATES, (state) => narrow({ state })),
      searchBox("Tag", (tag) => narrow({ tag: tag.replace(/^#/, "") })),
    ),
    list,
  ];
}

function drawNothing({ query, kind, tag, state }) {
  if (query || kind || tag || state !== "current") return empty("No memories match", "Try fewer words or filters.");
  return empty("Nothing is remembered here yet", "Work with Pi as usual, or run pi-lore import to bring in history.");
}

function drawPage({ results, total, offset, next_offset }, narrow) {
  const shown = results.length ? `${count(offset + 1)}–${count(offset + results.length)} of ` : "";
  return [
    h("ul.card.list", results.map(drawRow)),
    h(
      ".row.pager",
      h("span.muted", shown + plural(total, "memory", "memories")),
      offset > 0 && button("Previous", () => narrow({ offset: Math.max(0, offset - PAGE_SIZE) })),
      next_offset !== null && button("Next", () => narrow({ offset: next_offset })),
    ),
  ];
}

function drawRow(item) {
  const text = opener(item.id, item.text.replace(/\n\s*\n/g, "\n"));
  return h("li", { "data-id": item.id }, h(".grow", text, itemLabels(item)), memoryActions(item, text));
}

function drawConflicts({ conflicts }) {
  const side = (title, fact) =>
    h(
      ".side",
      h("span.muted", title),
      opener(fact.id, fact.text),
      quotation(fact.evidence),
      button("Keep this", () => change("resolve", { id: fact.id }), `keep ${fact.id}`),
    );
  const pair = ({ holding, challenger }) => h(".sides", side("Holds now", holding), side("Disagrees", challenger));
  const title = h("h2", `${plural(conflicts.length, "conflict")} to settle`);
  return conflicts.length > 0 && h("section.card.conflicts", title, conflicts.map(pair));
}
