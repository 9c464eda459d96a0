// With pi-lore installed both as a wheel and as a Pi package, the copy that Pi loads first does the work.

import { join } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { BRIDGE_FOLDER, SOURCE_FOLDER } from "./places.ts";

const CHANNEL = "pi-lore:claim";

interface Claim {
  folder: string;
  refused: boolean;
}

/** Whether this copy is the one to run. */
export function claim(pi: ExtensionAPI): boolean {
  const mine: Claim = { folder: BRIDGE_FOLDER, refused: false };
  pi.events.emit(CHANNEL, mine);
  if (mine.refused) return false;

  let alone = true;
  pi.events.on(CHANNEL, (data) => {
    const other = data as Claim;
    other.refused = other.folder !== BRIDGE_FOLDER;
    alone &&= !other.refused;
  });
  // A Pi package lists these in its package.json, and Pi warns when it gets them twice.
  pi.on("resources_discover", () =>
    alone && !SOURCE_FOLDER
      ? { promptPaths: [join(BRIDGE_FOLDER, "prompts")], skillPaths: [join(BRIDGE_FOLDER, "skills")] }
      : undefined,
  );
  return true;
}
