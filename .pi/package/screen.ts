// One session's footer and notices. Pi's context throws once its session has ended, so this then falls silent.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "./errors.ts";
import { remark } from "./output.ts";
import type { DaemonEvent, Level } from "./protocol.ts";

export class Screen {
  private ctx: ExtensionContext | undefined;
  private current = "";
  private readonly parts = new Map<string, string>();
  private readonly reported = new Set<string>();

  constructor(ctx: ExtensionContext) {
    this.ctx = ctx;
  }

  state(text: string): void {
    this.current = text;
    this.draw();
  }

  /** A part of the footer after the state. An empty text removes it. */
  part(key: string, text: string | undefined): void {
    if (text) this.parts.set(key, text);
    else this.parts.delete(key);
    this.draw();
  }

  clearParts(): void {
    this.parts.clear();
    this.draw();
  }

  notice(text: string, level: Level = "info"): void {
    this.use((ctx) => remark(ctx, text, level));
  }

  /** Tell of a failure, once a session for each message. */
  report(error: unknown): void {
    const message = messageOf(error);
    if (this.reported.has(message)) return;
    this.reported.add(message);
    this.notice(message.startsWith("pi-lore") ? message : `pi-lore: ${message}`, "warning");
  }

  follow({ footer, notice, progress }: DaemonEvent): void {
    if (footer) this.part(footer.key, footer.text);
    if (notice) this.notice(notice.text, notice.level);
    if (progress) {
      const count = progress.total ? ` ${progress.done}/${progress.total}` : "";
      this.part("progress", `${progress.label ?? "working"}${count}`);
    }
  }

  /** Run `action` if the session is still there. */
  use(action: (ctx: ExtensionContext) => void): void {
    try {
      if (this.ctx) action(this.ctx);
    } catch {
      // The session was replaced without a shutdown event. An uncaught error here would end Pi.
    }
  }

  close(): void {
    this.ctx = undefined;
  }

  private draw(): void {
    this.use((ctx) => ctx.ui.setStatus("lore", [`memory: ${this.current}`, ...this.parts.values()].join(" · ")));
  }
}
