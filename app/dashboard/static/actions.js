// Changing memories: each change says what it did, and offers to take it back.

import { call } from "./api.js";
import { button, fill, h } from "./dom.js";
import { refreshAll } from "./live.js";

const TOAST_MS = 12000;
let hideToast;

export function toast(message, ...buttons) {
  const element = document.querySelector("#toast");
  // An open dialog makes all outside it inert.
  (document.querySelector("dialog[open]") ?? document.body).append(element);
  fill(element, h("span", message), buttons);
  clearTimeout(hideToast);
  hideToast = setTimeout(() => fill(element), TOAST_MS);
}

/** `done` runs on success, before the page is refreshed. */
export async function change(operation, request, done = () => {}) {
  try {
    const reply = await call(operation, request);
    const undo = () => change("undo", { change: reply.change });
    toast(reply.message, reply.change && operation !== "undo" && button("Undo", undo));
    done(reply);
    await refreshAll();
  } catch (error) {
    toast(error.message);
  }
}

/** The buttons of one memory. Editing takes the place of the element `text`. */
export function memoryActions(item, text, onCorrected = () => {}) {
  const act = (label, operation, key = label) =>
    button(label, () => change(operation, { id: item.id }), `${key} ${item.id}`);
  if (item.state === "forgotten") return h(".actions", act("Bring back", "undo"));
  return h(
    ".actions",
    item.kind !== "episode" && button("Edit", () => edit(item, text, onCorrected), `Edit ${item.id}`),
    item.pinned ? act("Unpin", "unpin", "Pin") : act("Pin", "pin"),
    act("Forget", "forget"),
  );
}

async function edit(item, text, onCorrected) {
  if (!text.isConnected) return; // it is being edited already
  const box = h("textarea", { "aria-label": "Corrected text", rows: 3, readonly: true });
  const close = () => {
    editor.replaceWith(text);
    text.parentElement.closest("li, dialog")?.querySelector(`[data-key^="Edit"]`)?.focus();
  };
  const save = () =>
    change("correct", { id: item.id, text: box.value }, (reply) => {
      close();
      onCorrected(reply.id);
    });
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) save();
    if (event.key === "Escape") {
      event.preventDefault();
      close();
    }
  };
  const buttons = [button("Save", save, "Save", "primary"), button("Cancel", close)];
  const editor = h(".editor", { onkeydown }, box, h(".row", buttons, h("span.muted", "Ctrl+Enter saves")));
  text.replaceWith(editor);
  box.focus();
  // A list holds only the start of a long text. The editor opens first, so that no redraw comes between.
  const whole = await call("show", { id: item.id }).catch((error) => toast(error.message));
  if (!whole) return close();
  box.value = whole.memory.text;
  box.readOnly = false;
}
