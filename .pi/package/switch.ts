// Whether memory is on. The session file records each change, so that catch-up skips what was said while it was off.

import type {
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
  SessionMessageEntry,
} from "@earendil-works/pi-coding-agent";
import { textOf } from "./inputs.ts";
import { lasting } from "./lasting.ts";
import { SWITCH_ENTRY } from "./protocol.ts";
import type { Session } from "./session.ts";
import { isOffForChildren } from "./subagents.ts";

export const OFF_FLAG = "no-memory";

export function isSet(variable: string): boolean {
  return !/^(|0|false|no|off)$/i.test(process.env[variable]?.trim() ?? "");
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

/** A sub-agent could not tell private words in its task, so a session that has had any starts it with memory off. */
export function notePrivateText(session: Session, said: SessionEntry | SessionMessageEntry["message"]): void {
  const message = "type" in said && said.type === "message" ? said.message : said;
  const isPrompt = "customType" in message || ("role" in message && message.role === "user");
  if (!isPrompt || !("content" in message) || !/<private[\s>]/i.test(textOf(message.content))) return;
  session.hasPrivateText = true;
  if (session.role !== "child") markPrograms(false);
}

/** Whether this is a sub-agent of a session that has memory off, or private text. */
export function inheritsOff({ role }: Session): boolean {
  return role === "child" ? isOffForChildren() : role === "spawned" && lasting.parent === "off";
}

export function startsOn(pi: ExtensionAPI, session: Session, reason: string): boolean {
  if (!leavesOn(session.ctx.sessionManager.getEntries()) || inheritsOff(session)) return false;
  // The main session's state covers the flag and the variable, which /memory-on may have overruled since.
  if (session.role === "child") return true;
  if (reason === "reload") return !lasting.wasOff;
  return !(reason === "fork" && lasting.wasOff) && !startsOff(pi);
}

export function startsOff(pi: ExtensionAPI): boolean {
  return Boolean(pi.getFlag(OFF_FLAG)) || isSet("PI_LORE_OFF");
}

/** A fork copies one branch only, so the branch must say it as well as the file. */
export function recordSwitch(pi: ExtensionAPI, session: Session, on: boolean): void {
  const { ctx, role } = session;
  const { sessionManager } = ctx;
  if (leavesOn(sessionManager.getEntries()) !== on || leavesOn(sessionManager.getBranch()) !== on) {
    pi.appendEntry(SWITCH_ENTRY, { on });
  }
  if (role === "child") return;
  lasting.wasOff = !on;
  markPrograms(on && !session.hasPrivateText);
}

/** Tell the programs that Pi starts from now on that they are sub-agents, and whether memory is on. */
export function markPrograms(on: boolean): void {
  process.env.PI_LORE_PARENT = on ? "on" : "off";
}
