// Whether another agent started this Pi, and whether its memory was on.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AGENT_FOLDER } from "./places.ts";

/** "on" or "off", or undefined if no agent started it. */
export function parentMark(): string | undefined {
  const hosts = [process.env.PI_LORE_SESSION, process.env.CODEX_THREAD_ID].filter((id): id is string => Boolean(id));
  if (hosts.some(keepsOut)) return "off";
  return process.env.PI_LORE_PARENT ?? (hosts.length ? "on" : undefined);
}

/** By the marks of a Claude Code or Codex session, which core/session_marks.py writes. */
function keepsOut(sessionId: string): boolean {
  const name = sessionId.slice(0, 200).replace(/[^A-Za-z0-9]/g, "-");
  try {
    const text = readFileSync(join(AGENT_FOLDER, "lore-hosts", "sessions", `${name}.json`), "utf8");
    const marks: { kind: string; end: number | null }[] = JSON.parse(text);
    return marks.some(({ kind, end }) => end === null && ["off", "excluded", "private"].includes(kind));
  } catch (error) {
    // A file that cannot be read may have said that memory was off.
    return (error as NodeJS.ErrnoException).code !== "ENOENT";
  }
}
