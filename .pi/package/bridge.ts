// Opens and closes a Session as Pi's sessions come and go, and keeps the bridge's failures out of Pi.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { lasting } from "./lasting.ts";
import { Session } from "./session.ts";
import { openBridges, type Role, roleOf } from "./subagents.ts";
import { isSet, notePrivateText, OFF_FLAG, recordSwitch, startsOff, startsOn } from "./switch.ts";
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
  /** Undefined until the session starts. */
  role: Role | undefined;
  session: Session | undefined;
  /** Whether memory was off when the session ended. */
  private endedOff: boolean | undefined;

  constructor(pi: ExtensionAPI) {
    this.pi = pi;
    lasting.bridges.add(this);
    pi.registerFlag(OFF_FLAG, { type: "boolean", description: "Start with pi-lore's memory off" });
    pi.on("session_start", ({ reason }, ctx) => this.open(ctx, reason));
    // A child that was made without `bindExtensions` gets prompts and no start. Its file must still say whose they are.
    pi.on("input", (_event, ctx) => {
      if (!this.role && roleOf(this, ctx, "startup") !== "user") this.open(ctx, "startup");
      return undefined;
    });
    pi.on(
      "message_end",
      this.guard(({ message }, _ctx, session) => notePrivateText(session, message)),
    );
    pi.on(
      "model_select",
      this.guard((event, _ctx, session) => session.modelChanged(event.model)),
    );
    pi.on(
      "session_shutdown",
      this.guard(({ reason }, _ctx, session) => this.close(session, reason)),
    );
  }

  get isOpen(): boolean {
    try {
      // It throws before there is a session, and after one was disposed of, which need not come with a shutdown.
      this.pi.getSessionName();
      return this.endedOff === undefined;
    } catch {
      return false;
    }
  }

  /** Of an open session. */
  get isWorking(): boolean {
    return this.session?.ctx.isIdle() === false;
  }

  get isOff(): boolean {
    return this.session ? !this.session.isActive : (this.endedOff ?? startsOff(this.pi));
  }

  get keepsChildrenOut(): boolean {
    return this.isOff || Boolean(this.session?.hasPrivateText);
  }

  /** Switch memory on or off, and record that in the session's file. */
  turn(on: boolean, reason = "switch"): void {
    const { session } = this;
    if (!session) return;
    recordSwitch(this.pi, session, on);
    if (!on) session.turnOff();
    else if (!session.isOn) session.turnOn(reason);
  }

  private open(ctx: ExtensionContext, reason: string): void {
    this.session?.end();
    this.role ??= roleOf(this, ctx, reason);
    this.endedOff = undefined;
    lasting.bridges.add(this);
    // The package may have been updated, and then its daemon takes over.
    if (reason === "reload" && this.role !== "child") {
      for (const known of lasting.folders.values()) Object.assign(known, { address: undefined, hasWaited: false });
    }
    // A program that embeds Pi can open a session after another has quit.
    if (lasting.quit.signal.aborted) lasting.quit = new AbortController();
    const session = new Session(this.pi, ctx, this.role, this.lendsOnly);
    try {
      for (const entry of ctx.sessionManager.getEntries()) notePrivateText(session, entry);
      const on = this.lendsOnly || startsOn(this.pi, session, reason);
      this.session = session;
      this.turn(on, reason);
    } catch (error) {
      session.screen.report(error);
    }
  }

  private async close(session: Session, reason: string): Promise<void> {
    if (!this.lendsOnly) session.tell("shutdown", { reason });
    session.outbox.flush();
    this.endedOff = this.isOff;
    this.session = undefined;
    session.end();
    if (reason !== "quit") {
      if (this.role !== "child") lasting.replaced = this;
      return;
    }
    if (this.role === "child" && (lasting.replaced || openBridges().some(({ role }) => role === "user"))) return;
    const { daemon } = session;
    const handedOver = Promise.all(lasting.handovers);
    await within(Math.max(HANDOVER_MS, daemon.settings.deadline_ms), daemon.unlessBuilding(handedOver));
    if (lasting.buildLaunched) await within(LAUNCH_MS, lasting.buildLaunched);
    // Children that were never shut down do not outlast the user's session, unless they are still at work.
    const goesOn = (other: Bridge) => this.role !== "user" || other.role === "user" || other.isWorking;
    if (!openBridges().some(goesOn)) lasting.quit.abort();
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
