// Memory in one session of Pi, from its start to its shutdown.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Daemon } from "./daemon.ts";
import { hasCode } from "./errors.ts";
import { describeModels } from "./lending.ts";
import { Listener } from "./listener.ts";
import { Outbox } from "./outbox.ts";
import { Screen } from "./screen.ts";
import { registerTools } from "./tools.ts";
import { withinMoving } from "./waiting.ts";

export class Session {
  readonly screen: Screen;
  readonly daemon: Daemon;
  readonly outbox: Outbox;
  /** Null with --no-session. */
  readonly file: string | null;
  isOn = false;
  /** Resolves when the settings are known and the tools are declared. */
  prepared: Promise<void> = Promise.resolve();
  listener: Listener | undefined;
  private readonly pi: ExtensionAPI;
  private readonly ctx: ExtensionContext;
  private readonly lendsOnly: boolean;
  private readonly openedAt = Date.now() / 1000;
  private hasTools = false;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, lendsOnly: boolean) {
    this.pi = pi;
    this.ctx = ctx;
    this.lendsOnly = lendsOnly;
    this.file = ctx.sessionManager.getSessionFile() ?? null;
    this.screen = new Screen(ctx);
    this.daemon = new Daemon(ctx, {
      step: (text) => this.isOn && this.screen.state(text ? `setting up, ${text}` : "starting"),
      built: (message) => this.screen.notice(message),
    });
    this.outbox = new Outbox(this.daemon, this.screen);
  }

  get isActive(): boolean {
    return this.isOn && !this.daemon.settings.excluded;
  }

  /** Returns at once. The connection is made in the background. */
  turnOn(reason: string): void {
    this.isOn = true;
    this.screen.state("starting");
    this.prepared = this.prepare(reason).catch((error) => this.screen.report(error));
  }

  turnOff(): void {
    this.isOn = false;
    this.listener?.stop();
    this.listener = undefined;
    this.screen.clearParts();
    this.screen.state("off");
  }

  /** Tell the daemon of an event in a session that is being stored. */
  tell(operation: string, fields: object = {}): void {
    if (this.isActive && this.file) this.outbox.post(operation, { session_file: this.file, ...fields });
  }

  /** Resolves when the daemon knows this session's model and has its turns, so that a command sees both. */
  async caughtUp(): Promise<void> {
    const settled = this.prepared.then(() => this.listener?.firstAttempt).then(() => this.outbox.stored());
    const started = performance.now();
    await withinMoving(() => started + this.daemon.settings.cold_deadline_ms, this.daemon.unlessBuilding(settled));
  }

  modelChanged(model: ExtensionContext["model"]): void {
    if (this.listener) this.outbox.post("model-changed", describeModels(this.ctx, model));
  }

  end(): void {
    this.screen.close();
    this.turnOff();
  }

  private async prepare(reason: string): Promise<void> {
    const { pi, ctx, daemon, screen, lendsOnly } = this;
    try {
      await daemon.readSettings();
    } catch (error) {
      // The listener meets any other failure too, reports it, and connects once it is mended.
      if (hasCode(error, "setup")) {
        screen.state("unavailable");
        throw error;
      }
    }
    if (!this.isOn || this.listener) return;
    if (daemon.settings.excluded && !lendsOnly) return screen.state("off in this project");
    if (!this.hasTools && !lendsOnly) registerTools(pi, this);
    this.hasTools = true;
    let why = reason;
    const onReady = () => {
      screen.state(this.file ? "on" : "recall only");
      const start = { session_file: this.file, reason: why, opened_at: this.openedAt };
      if (!lendsOnly) this.outbox.post("session-start", start);
      why = "reconnect";
    };
    this.listener = new Listener({ pi, ctx, daemon, screen, lendsOnly, onReady });
  }
}
