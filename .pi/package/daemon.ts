// Reaching the daemon of one session's project, and starting or replacing it when that is needed.

import { existsSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type BuildWatcher, findPython } from "./environment.ts";
import { hasCode, LoreError } from "./errors.ts";
import { type Known, lasting } from "./lasting.ts";
import { describeModel } from "./lending.ts";
import { AGENT_FOLDER, CONFIG_FILE, hostHomes } from "./places.ts";
import { lastLine, run } from "./processes.ts";
import {
  type Address,
  type Answer,
  type Audience,
  type DaemonEvent,
  DEFAULT_SETTINGS,
  type Settings,
  type Surface,
} from "./protocol.ts";
import { unlessAborted } from "./waiting.ts";
import { type Listeners, post } from "./wire.ts";

/** Runs an operation for the user. It rejects with an error whose message can be shown. */
export type Call = <R>(
  ctx: ExtensionContext,
  operation: string,
  request: object,
  options?: { signal?: AbortSignal },
) => Promise<Answer<R>>;

export interface RequestOptions extends Listeners {
  surface?: Surface;
  /** Send Pi's environment, for work that needs the user's keys. */
  credentials?: boolean;
}

export const EXCLUDED = `Memory is off here: \`exclude\` in ${CONFIG_FILE} covers this folder.`;

// Above the time that the launcher allows for a migration.
const CONNECT_MS = 360_000;
const CHECK_EVERY_MS = 15_000;
// Even a busy daemon accepts a request at once, so the first check need not wait that long.
const ACCEPT_MS = 2000;

/** Empty when there is no config file. Undefined when it cannot be read, which the launcher then explains. */
function configText(): string | undefined {
  try {
    return existsSync(CONFIG_FILE) ? readFileSync(CONFIG_FILE, "utf8") : "";
  } catch {
    return undefined;
  }
}

export class Daemon {
  readonly known: Known;
  settings: Settings;
  /** The step that the environment's build is at, while there is one. */
  buildStep: string | undefined;
  /** For each model, as provider/id, the daemon's last word on whether it may read what was given to a local one. */
  readonly mayReadLocal = new Map<string, boolean>();
  private building = Promise.withResolvers<undefined>();
  private readonly ctx: ExtensionContext;
  private readonly isSubagent: boolean;
  private readonly caller;
  private model: ExtensionContext["model"];
  private readonly watcher: BuildWatcher;
  private python: Promise<string> | undefined;
  private address: Address | undefined;
  private connecting: Promise<Address> | undefined;

  constructor(ctx: ExtensionContext, isSubagent: boolean, watcher: BuildWatcher) {
    this.isSubagent = isSubagent;
    this.ctx = ctx;
    this.model = ctx.model;
    const sessions = ctx.sessionManager.getSessionDir();
    this.caller = {
      cwd: ctx.cwd,
      now: process.env.PI_LORE_NOW || null,
      agent_dir: AGENT_FOLDER,
      session_dir: sessions && !sessions.startsWith(join(AGENT_FOLDER, "sessions") + sep) ? sessions : null,
      host_homes: hostHomes(),
      bridge_id: (process.env.PI_LORE_LEND_ONLY && process.env.PI_LORE_BRIDGE_ID) || crypto.randomUUID(),
      session_id: ctx.sessionManager.getSessionId(),
    };
    this.watcher = {
      say: watcher.say,
      step: (text) => {
        this.buildStep = text;
        if (text) this.building.resolve(undefined);
        else this.building = Promise.withResolvers();
        watcher.step(text);
      },
    };
    // Until a folder's own settings are read, the deadlines are those of any other.
    const [other] = lasting.folders.values();
    this.known = lasting.folders.get(ctx.cwd) ?? {
      settings: { ...(other?.settings ?? DEFAULT_SETTINGS), excluded: false },
    };
    lasting.folders.set(ctx.cwd, this.known);
    this.settings = this.known.settings;
    if (this.known.config === configText()) this.address = this.known.address;
  }

  /** The settings are read without the daemon, so that a slow or hung one cannot hide the deadlines. */
  async readSettings(): Promise<void> {
    const config = configText();
    const isKnown = config === "" || (config !== undefined && config === this.known.config);
    if (config === "") this.adopt(DEFAULT_SETTINGS, config);
    if (!this.address && !this.connecting) {
      // One launcher prints the settings and goes on to start the daemon.
      const { promise: read, resolve: onSettings } = Promise.withResolvers<void>();
      const connected = this.connect(["--settings-first"], onSettings);
      // The listener meets any failure again, and reports it.
      connected.catch(() => undefined);
      if (!isKnown) await Promise.race([read, connected]);
    } else if (!isKnown) await this.launcher(["--settings"]);
  }

  async request<R>(operation: string, request: object, options: RequestOptions = {}): Promise<Answer<R>> {
    const signal = AbortSignal.any([lasting.quit.signal, ...(options.signal ? [options.signal] : [])]);
    const send = async () => {
      signal.throwIfAborted();
      const address = this.address ?? (await unlessAborted(signal, this.connect()));
      const caller = {
        ...this.caller,
        model: this.activeModel(),
        // A sub-agent's prompt may be a slash command, which must not run with the user's rights.
        in_agents_shell: this.isSubagent && options.surface === "slash",
        surface: options.surface ?? "hook",
        timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
        env: options.credentials ? process.env : {},
      };
      let audience: Audience | undefined;
      const onEvent = (event: DaemonEvent) => {
        audience ??= event.audience;
        if (event.audience) this.mayReadLocal.set(event.audience.model, event.audience.may_read_local);
        options.onEvent?.(event);
      };
      try {
        const answer = await post<R>(address, operation, { caller, request }, { ...options, signal, onEvent });
        return { ...answer, audience };
      } catch (error) {
        const isGone = hasCode(error, "unreachable") || hasCode(error, "unavailable");
        if (isGone && this.address === address) this.address = undefined;
        throw error;
      }
    };
    return send().catch((error) => (hasCode(error, "unreachable") ? send() : Promise.reject(error)));
  }

  /** A request that someone waits for. It has no deadline, but it does not outlast a hung daemon. */
  async attend<R>(operation: string, request: object, options: RequestOptions): Promise<Answer<R>> {
    // Unlike the socket, this timer keeps `pi -p` alive until the answer comes.
    const watchdog = setInterval(() => this.replaceIfHung(), CHECK_EVERY_MS);
    const unaccepted = setTimeout(() => this.address && this.replaceIfHung(), ACCEPT_MS);
    try {
      if (!this.address) await unlessAborted(options.signal, this.unlessBuilding(this.interpreter()));
      if (this.buildStep) {
        throw new LoreError("setup", `Memory is still being set up (${this.buildStep}). Try again in a minute.`);
      }
      return await this.request<R>(operation, request, { ...options, onAccepted: () => clearTimeout(unaccepted) });
    } finally {
      clearTimeout(unaccepted);
      clearInterval(watchdog);
    }
  }

  /** The result of `work`, or undefined as soon as it would mean waiting for the environment to be built. */
  unlessBuilding<T>(work: Promise<T>): Promise<T | undefined> {
    return Promise.race([work, this.building.promise]);
  }

  /** The launcher tells a busy daemon from a hung one. Its failure shows with the next request. */
  replaceIfHung(): void {
    this.connect(["--replace-hung"]).catch(() => {
      this.address = undefined;
    });
  }

  private activeModel() {
    try {
      this.model = this.ctx.model;
    } catch {
      // Pi's context throws once the session has ended. Its last events go out under the model that it last had.
    }
    return this.model ? describeModel(this.model) : null;
  }

  private connect(options: string[] = [], onSettings?: () => void): Promise<Address> {
    this.connecting ??= this.launcher(options, onSettings)
      .then((found) => {
        if (found.excluded) throw new LoreError("excluded", EXCLUDED);
        this.address = found;
        // The package may be updated before the next connection, and this Pi must not bring the old daemon back.
        this.python = undefined;
        this.known.address = found;
        return found;
      })
      .finally(() => {
        this.connecting = undefined;
      });
    return this.connecting;
  }

  private interpreter(): Promise<string> {
    this.python ??= findPython(this.caller.cwd, this.watcher);
    return this.python;
  }

  private async launcher(options: string[], onSettings?: () => void): Promise<Address & Settings> {
    const config = configText();
    const command = [await this.interpreter(), "-I", "-m", "pi_lore.app.connect", ...options];
    const { output, errors } = await run(command, this.caller.cwd, CONNECT_MS, (soFar) => {
      const settings = /^settings (.*)\r?\n/m.exec(soFar)?.[1];
      if (!settings) return;
      this.adopt({ ...DEFAULT_SETTINGS, ...JSON.parse(settings) }, config);
      onSettings?.();
    });
    if (!lastLine(output).startsWith("{")) {
      const cause = lastLine(errors) || "no answer";
      throw new LoreError("unavailable", `The memory daemon did not start (${cause}). Run \`pi-lore doctor\`.`);
    }
    const found = JSON.parse(lastLine(output));
    if (found.error) throw new LoreError("unavailable", found.error);
    const whole = { ...DEFAULT_SETTINGS, ...found };
    this.adopt(whole, config);
    return whole;
  }

  private adopt(settings: Settings, config: string | undefined): void {
    this.settings = settings;
    // The store may be another under a new config file.
    if (config !== this.known.config) this.known.address = undefined;
    Object.assign(this.known, { settings, config });
  }
}
