// Opens and closes a Session as Pi's sessions come and go, and keeps the bridge's failures out of Pi.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { lasting } from "./lasting.ts";
import { Session } from "./session.ts";
import { isSet, OFF_FLAG, recordSwitch, startsOn } from "./switch.ts";
import { within } from "./waiting.ts";

// How long quitting waits for the daemon to read the last events. It does not wait for them to be stored.
// A machine that needs a longer deadline for prompts needs it here too.
const HANDOVER_MS = 500;
// On a first start it also waits for Python to be chosen, or a short `pi -p` would never get its environment built.
const LAUNCH_MS = 5000;

type Handler<E, R> = (event: E, ctx: ExtensionContext, session: Session) => R | Promise<R>;

export class Bridge {
  readonly pi: ExtensionAPI;
  /** A headless Pi that `pi-lore consolidate` started. It captures and recalls nothing. */
  readonly lendsOnly = isSet("PI_LORE_LEND_ONLY");
  session: Session | undefined;

  constructor(pi: ExtensionAPI) {
    this.pi = pi;
    pi.registerFlag(OFF_FLAG, { type: "boolean", description: "Start with pi-lore's memory off" });
    pi.on("session_start", (event, ctx) => {
      this.session?.end();
      if (event.reason === "reload") lasting.last = undefined;
      // A program that embeds Pi can open a session after another has quit.
      if (lasting.quit.signal.aborted) lasting.quit = new AbortController();
      this.session = new Session(pi, ctx, this.lendsOnly);
    });
    pi.on(
      "session_start",
      this.guard((event, ctx, session) => {
        const on = this.lendsOnly || startsOn(pi, ctx, event.reason);
        recordSwitch(pi, ctx, on);
        if (on) session.turnOn(event.reason);
        else session.turnOff();
      }),
    );
    pi.on(
      "model_select",
      this.guard((event, _ctx, session) => session.modelChanged(event.model)),
    );
    pi.on(
      "session_shutdown",
      this.guard(async ({ reason }, _ctx, session) => {
        if (!this.lendsOnly) session.tell("shutdown", { reason });
        const handedOver = session.outbox.flush();
        this.session = undefined;
        session.end();
        if (reason !== "quit") return;
        const { daemon } = session;
        await within(Math.max(HANDOVER_MS, daemon.settings.deadline_ms), daemon.unlessBuilding(handedOver));
        if (lasting.buildLaunched) await within(LAUNCH_MS, lasting.buildLaunched);
        lasting.quit.abort();
      }),
    );
  }

  /** An event handler that gets the open session, and whose failure becomes a notice. */
  guard<E, R>(handler: Handler<E, R>): (event: E, ctx: ExtensionContext) => Promise<R | undefined> {
    return async (event, ctx) => {
      const { session } = this;
      try {
        return session && (await handler(event, ctx, session));
      } catch (error) {
        session?.screen.report(error);
        return undefined;
      }
    };
  }
}
