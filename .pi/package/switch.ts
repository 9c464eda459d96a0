// Whether memory is on. The session file records each change, so that catch-up skips what was said while it was off.

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { lasting } from "./lasting.ts";
import { SWITCH_ENTRY } from "./protocol.ts";

export const OFF_FLAG = "no-memory";

export function isSet(variable: string): boolean {
  return !/^(|0|false|no|off)$/i.test(process.env[variable]?.trim() ?? "");
}

/** A Pi that another Pi started, unless a person sits at its terminal. */
export function isSubagent(ctx: ExtensionContext): boolean {
  return lasting.parent !== undefined && ctx.mode !== "tui";
}

function isSwitch(entry: SessionEntry): boolean {
  return entry.type === "custom" && entry.customType === SWITCH_ENTRY;
}

function leavesOn(entries: SessionEntry[]): boolean {
  const last = entries.findLast(isSwitch);
  return last?.type !== "custom" || (last.data as { on?: boolean } | undefined)?.on !== false;
}

/** The ids of the entries on this branch that were added while memory was off. */
export function saidWhileOff(ctx: ExtensionContext): Set<string> {
  const ids = new Set<string>();
  let on = true;
  for (const entry of ctx.sessionManager.getBranch()) {
    if (isSwitch(entry)) on = leavesOn([entry]);
    else if (!on) ids.add(entry.id);
  }
  return ids;
}

export function startsOn(pi: ExtensionAPI, ctx: ExtensionContext, reason: string): boolean {
  const recorded = leavesOn(ctx.sessionManager.getEntries());
  if (reason === "reload") return recorded && !lasting.wasOff;
  const inherited = (reason === "fork" && lasting.wasOff) || (isSubagent(ctx) && lasting.parent === "off");
  return recorded && !inherited && !pi.getFlag(OFF_FLAG) && !isSet("PI_LORE_OFF");
}

/** A fork copies one branch only, so the branch must say it as well as the file. */
export function recordSwitch(pi: ExtensionAPI, ctx: ExtensionContext, on: boolean): void {
  const { sessionManager } = ctx;
  if (leavesOn(sessionManager.getEntries()) !== on || leavesOn(sessionManager.getBranch()) !== on) {
    pi.appendEntry(SWITCH_ENTRY, { on });
  }
  lasting.wasOff = !on;
  process.env.PI_LORE_PARENT = on ? "on" : "off";
}
