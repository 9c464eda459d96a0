// How a memory is labelled, wherever it appears.

import { scope } from "../api.js";
import { badge, h } from "../dom.js";
import { day, minute, words } from "../format.js";

const STATE_TONES = { conflict: "warn", forgotten: "bad" };

export function itemLabels(item) {
  const isPlain = ["turn", "fact"].includes(item.category);
  return h(
    ".meta",
    badge(item.kind, item.kind),
    !isPlain && h("span", words(item.category)),
    h("code", item.id.slice(0, 8)),
    h("time", { title: minute(item.time) }, day(item.time)),
    (scope.all || item.project === "global") && badge(item.project),
    item.state !== "current" && badge(item.state, STATE_TONES[item.state]),
    item.pinned && badge("pinned", "good"),
    item.labels.map((label) => badge(label, "warn")),
    item.tags.slice(0, 5).map((tag) => h("span.tag", `#${tag}`)),
  );
}

export const quotation = ({ quote, speaker, time }) =>
  h("blockquote", h("p.text", quote), h("footer.muted", `${speaker}, ${minute(time)}`));
