// Memory in one session of Pi, from its start to its shutdown.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Daemon } from "./daemon.ts";
import { hasCode } from "./errors.ts";
import { describeModels } from "./lending.ts";
import { Listener } from "./listener.ts";
import { Outbox } from "./outbox.ts";
import { Screen } from "./screen.ts";
import { mainBridge, type Role } from "./subagents.ts";
import { markPrograms } from "./switch.ts";
import { registerTools } from "./tools.ts";
import { withinMoving } from "./waiting.ts";

export class Session {
  readonly ctx: ExtensionContext;
  readonly role: Role;
  readonly screen: Screen;
  readonly daemon: Daemon;
  readonly outbox: Outbox;
  /** Null with --no-session. */
  readonly file: string | null;
  isOn = false;
  hasPrivateText = false;
  /** Resolves when the settings are known and the tools are declared. */
  prepared: Promise<void> = Promise.resolve();
  listener: Listener | undefined;
  /** The paths of the AGENTS.md files that Pi has loaded. */
  instructions: string[] = [];
  /** The daemon's record of what this session was told may not match its file, so the next request corrects it. */
  ledgerMayDiffer = true;
  /** Given since the last prompt. */
  reminders = 0;
  /** Without one of these words, a step that simply worked gets no reminder. */
  watchlist = { version: "", words: new Set<string>(), isCurrent: false, askedAt: 0 };
  private readonly pi: ExtensionAPI;
  private readonly lendsOnly: boolean;
  private readonly openedAt = Date.now() / 1000;
  private hasTools = false;
  private toolsAwaited: Promise<void> | undefined;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, role: Role, lendsOnly: boolean) {
    this.pi = pi;
    this.ctx = ctx;
    this.role = role;
    this.lendsOnly = lendsOnly;
    this.file = ctx.sessionManager.getSessionFile() ?? null;
    this.screen = new Screen(ctx, role === "child" ? () => mainBridge()?.session?.screen : undefined);
    this.daemon = new Daemon(ctx, role !== "user", {
      step: (text) => this.isOn && this.screen.state(text ? `setting up, ${text}` : "starting"),
      say: (message) => this.screen.notice(message),
    });
    this.outbox = new Outbox(this.daemon, this.screen);
  }

  get isActive(): boolean {
    return this.isOn && !this.daemon.settings.excluded;
  }

  /** Returns at once. The connection is made in the background. */
  turnOn(reason: string): void {
    this.isOn = true;
    this.toolsAwaited = undefined;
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
    await this.patiently(settled);
  }

  /** That takes time only when the settings must be read, and only one prompt waits for it. */
  toolsDeclared(): Promise<void> {
    this.toolsAwaited ??= this.patiently(this.prepared);
    return this.toolsAwaited;
  }

  modelChanged(model: ExtensionContext["model"]): void {
    if (this.listener) this.outbox.post("model-changed", describeModels(this.ctx, model));
  }

  end(): void {
    this.screen.close();
    this.turnOff();
  }

  private async patiently(work: Promise<void>): Promise<void> {
    const started = performance.now();
    await withinMoving(() => started + this.daemon.settings.cold_deadline_ms, this.daemon.unlessBuilding(work));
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
    if (daemon.settings.excluded && !lendsOnly) {
      if (this.role !== "child") markPrograms(false);
      return screen.state("off in this project");
    }
    if (!this.hasTools && !lendsOnly) registerTools(pi, this);
    this.hasTools = true;
    // A child may end at any moment and without notice, so the main session alone lends models.
    if (this.role === "child") return;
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
