// One memory in full: its evidence, the turns that it came from, its values and its history.

import { change, memoryActions } from "../actions.js";
import { call } from "../api.js";
import { badge, button, fill, h, pairs } from "../dom.js";
import { day, minute } from "../format.js";
import { live } from "../live.js";
import { itemLabels, quotation } from "./item.js";

const SOURCE_TURNS_SHOWN = 3;

export function openDetail(id) {
  const dialog = document.querySelector("#detail");
  const toast = document.querySelector("#toast");
  const head = h(
    "header.row",
    h("h2", "Memory"),
    button("Close", () => dialog.close()),
  );
  const content = live(() => loadDetail(id), drawDetail);
  fill(dialog, head, content, toast);
  dialog.onclose = () => {
    document.body.append(toast);
    fill(dialog);
  };
  if (!dialog.open) dialog.showModal();
  head.lastChild.focus();
}

/** Text that opens a memory's detail. */
export const opener = (id, text) => button(text, () => openDetail(id), `open ${id}`, "text");

async function loadDetail(id) {
  const detail = await call("show", { id });
  const turns = detail.links.filter((link) => link.relation === "source").slice(0, SOURCE_TURNS_SHOWN);
  const sources = await Promise.all(turns.map((turn) => call("show", { id: turn.id })));
  const links = detail.links.filter((link) => !turns.includes(link));
  return { ...detail, links, sources: sources.map(({ memory }) => memory) };
}

function drawDetail({ memory, fields, evidence, sources, values, history, links }) {
  const text = h(`p.text.${memory.kind === "fact" ? "lead" : "body"}`, memory.text);
  const section = (title, items) => items.length > 0 && h("section", h("h3", title), items);
  return [
    itemLabels(memory),
    text,
    memoryActions(memory, text, openDetail),
    pairs(Object.entries(fields)),
    section("Evidence", evidence.map(quotation)),
    section("Values", values.length > 1 ? values.map(drawValue) : []),
    section(
      "Source turn",
      sources.map((turn) => h(".entry", itemLabels(turn), h("pre", turn.text))),
    ),
    section("History", history.map(drawStep)),
    section(
      "Links",
      links.map((link) => h(".entry", h("span.muted", link.relation), opener(link.id, link.text))),
    ),
  ];
}

const drawValue = (value) =>
  h(
    ".entry",
    h(
      ".meta",
      `${day(value.time)} to ${value.until ? day(value.until) : "now"}`,
      badge(value.state, value.state === "current" ? "good" : "plain"),
    ),
    opener(value.id, value.text),
  );

function drawStep(step, place) {
  const undo = () => change("undo", { change: step.change });
  const isUndoable = place === 0 && !step.undone && !["undo", "capture", "import"].includes(step.action);
  return h(
    ".entry.row",
    h("time.muted", minute(step.time)),
    h("span", `${step.result} (${step.action} by ${step.actor})`),
    step.undone && badge("undone"),
    isUndoable && button("Undo", undo, `undo ${step.change}`),
  );
}
