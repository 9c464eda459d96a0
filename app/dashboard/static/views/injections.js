// What each recent prompt was given, and why.

import { change } from "../actions.js";
import { call, callInScope } from "../api.js";
import { badge, button, empty, fill, h } from "../dom.js";
import { count, milliseconds, minute, plural } from "../format.js";
import { live } from "../live.js";
import { opener } from "./detail.js";

export function injectionsView() {
  const preview = h("div");
  const box = h("input", { type: "search", "aria-label": "Try a prompt", placeholder: "Try a prompt", required: true });
  const onsubmit = async (event) => {
    event.preventDefault();
    const query = box.value;
    const drawn = await call("explain", { query }).then(
      (entry) => h(".card.list", drawEntry(entry, true)),
      (error) => h("p.banner", error.message),
    );
    if (query === box.value) fill(preview, drawn);
  };
  return [
    h("h1", "Injections"),
    h("form.toolbar", { onsubmit }, box, h("button.primary", "Preview")),
    preview,
    h("h2.heading", "Recent prompts"),
    live(() => callInScope("injections", { limit: 50 }), drawRecent),
  ];
}

function drawRecent({ results }) {
  if (!results.length) return empty("No prompts yet", "Send one in Pi, or try one above to see what it would get.");
  return h(
    ".card.list",
    results.map((entry) => drawEntry(entry, false)),
  );
}

function drawEntry(entry, open) {
  const kept = entry.candidates.filter((candidate) => candidate.kept).length;
  const labels = h(
    "span.meta",
    entry.block ? badge(plural(kept, "memory", "memories"), "fact") : badge("no block"),
    entry.block && h("span", `${count(entry.tokens)} of ${count(entry.budget)} tokens`),
    h("span", milliseconds(entry.ms)),
    h("time", entry.is_preview ? "preview" : minute(entry.time)),
  );
  const candidates = entry.candidates.map((candidate) => drawCandidate(candidate, entry));
  return h(
    "details",
    { open },
    h("summary", { "data-key": `prompt ${entry.at}` }, h("span.text.grow", entry.prompt), labels),
    entry.block ? h("pre.block", entry.block) : h("p.muted", `Nothing was injected, as ${entry.reason}.`),
    candidates.length > 0 && [h("h3", `Candidates (relevance needed: ${entry.bar.toFixed(2)})`), h("ul", candidates)],
  );
}

function drawCandidate(candidate, entry) {
  const { id, kind, kept, reason, matched } = candidate;
  const figures = ["relevance", "score", "cosine"].filter((name) => candidate[name] !== null);
  const rate = (label, rating) => button(label, () => change("feedback", { id, rating }), rating + id + entry.at);
  const isMemory = ["fact", "note", "episode"].includes(kind);
  const labels = h(
    ".meta",
    badge(kept ? "kept" : "dropped", kept ? "good" : "plain"),
    h("span.reason", reason),
    h("span", kind),
    figures.map((name) => h("span", `${name} ${candidate[name].toFixed(2)}`)),
    h("span", matched.join(" + ")),
  );
  return h(
    "li",
    h(".grow", isMemory ? opener(id, candidate.text) : h("p.text", candidate.text), labels),
    isMemory && h(".actions", rate("Useful", "useful"), rate("Unhelpful", "unhelpful")),
  );
}
