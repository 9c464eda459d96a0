// What the sessions in one process share. Pi loads the bridge afresh for each, and only globalThis survives that.

import type { Bridge } from "./bridge.ts";
import { parentMark } from "./parent.ts";
import type { Address, Settings } from "./protocol.ts";

/** What the sessions in one folder have found out, so that the next one need not wait for it. */
export interface Known {
  settings: Settings;
  /** The text of the config file from which `settings` were read. */
  config?: string;
  address?: Address;
  /** Whether a prompt has had its long wait for a starting daemon. */
  hasWaited?: boolean;
}

interface Lasting {
  /** The mark of the agent that started this Pi, if any: "on" or "off", as its memory was. */
  parent: string | undefined;
  /** One for each session, in the order of loading. */
  bridges: Set<Bridge>;
  /** The bridge of the main session that /new, /resume, /fork or /reload is replacing. */
  replaced?: Bridge;
  /** Whether memory was last off in the main session, which a fork inherits. */
  wasOff: boolean;
  /** Whether the prompt on the command line has been seen. */
  hasInput: boolean;
  folders: Map<string, Known>;
  /** Events of any session that the daemon has yet to read. */
  handovers: Set<Promise<void>>;
  /** Resolves once a build of the environment runs by itself, or cannot. */
  buildLaunched?: Promise<unknown>;
  /** Aborted when the last session quits, to close whatever would keep the process alive. */
  quit: AbortController;
}

const fresh: Lasting = {
  parent: parentMark(),
  bridges: new Set(),
  wasOff: false,
  hasInput: false,
  folders: new Map(),
  handovers: new Set(),
  quit: new AbortController(),
};

const holder = globalThis as { piLore?: Lasting };
holder.piLore ??= fresh;

// After an update and /reload, the object is that of another release, which may lack some fields.
export const lasting: Lasting = Object.assign(holder.piLore, { ...fresh, ...holder.piLore });
