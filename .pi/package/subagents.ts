// Telling a sub-agent's session from the user's. Pi has no flag for it, so it follows from what else is open.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Bridge } from "./bridge.ts";
import { lasting } from "./lasting.ts";

/** "child" is a sub-agent in the process of another session, and "spawned" one in a process of its own. */
export type Role = "user" | "child" | "spawned";

/** The bridges whose sessions are open, in the order of loading. */
export function openBridges(): Bridge[] {
  for (const bridge of lasting.bridges) if (bridge.role && !bridge.isOpen) lasting.bridges.delete(bridge);
  return [...lasting.bridges].filter((bridge) => bridge.isOpen);
}

/** The session that a child works for. */
export function mainBridge(): Bridge | undefined {
  return lasting.replaced ?? openBridges().find((bridge) => bridge.role !== "child");
}

export function roleOf(bridge: Bridge, ctx: ExtensionContext, reason: string): Role {
  if (lasting.replaced && reason !== "startup") lasting.replaced = undefined;
  else if (isChild(bridge, ctx)) return "child";
  return lasting.parent !== undefined && ctx.mode !== "tui" ? "spawned" : "user";
}

function isChild(bridge: Bridge, ctx: ExtensionContext): boolean {
  // Pi's own command has one main session. A program that embeds Pi may have several, each with its user.
  if (!process.env.PI_CODING_AGENT && ctx.hasUI) return false;
  if (lasting.replaced) return true;
  const open = openBridges();
  return open.some((other, index) => {
    // Another extension may start a child before the main session's start has reached its bridge.
    if (!other.role) return index < open.indexOf(bridge);
    return other.role !== "child" || other.isWorking;
  });
}

/** Whether a child must start with memory off. Any child that is at work may be the one that started it. */
export function isOffForChildren(): boolean {
  const working = openBridges().filter((other) => other.isWorking);
  return [mainBridge(), ...working].some((bridge) => bridge?.keepsChildrenOut);
}
