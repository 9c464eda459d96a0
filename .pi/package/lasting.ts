// What must outlast a session. Pi loads the bridge afresh for each one, and only globalThis survives that.

import type { Address, Settings } from "./protocol.ts";

interface Lasting {
  /** The mark of the Pi that started this one, if any: "on" or "off", as its memory was. */
  parent: string | undefined;
  /** Whether memory was off in the session before, which a fork inherits. */
  wasOff: boolean;
  /** Whether a prompt has had its long wait for a starting daemon. */
  hasWaited: boolean;
  /** Whether the prompt on the command line has been seen. */
  hasInput: boolean;
  /** The daemon that the session before used. */
  last?: { cwd: string; address: Address; settings: Settings };
  /** Resolves once a build of the environment runs by itself, or cannot. */
  buildLaunched?: Promise<unknown>;
  /** Aborted when Pi quits, to close whatever would keep its process alive. */
  quit: AbortController;
}

const holder = globalThis as { piLore?: Lasting };

holder.piLore ??= {
  parent: process.env.PI_LORE_PARENT,
  wasOff: false,
  hasWaited: false,
  hasInput: false,
  quit: new AbortController(),
};

export const lasting: Lasting = holder.piLore;
