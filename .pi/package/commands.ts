// Slash commands: each operation in the manifest as /memory-NAME and /memory NAME, and the on and off switch.

import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Bridge } from "./bridge.ts";
import { type Call, EXCLUDED } from "./daemon.ts";
import { hasCode, messageOf } from "./errors.ts";
import { pickMemory } from "./memory-picker.ts";
import { show } from "./output.ts";
import { type Choice, type DaemonEvent, type Level, manifest, type Operation } from "./protocol.ts";
import type { Session } from "./session.ts";
import { pickSession } from "./session-picker.ts";
import { openBridges } from "./subagents.ts";
import { inheritsOff } from "./switch.ts";
import { within } from "./waiting.ts";

const COMPLETION_MS = 500;
// In the terminal a command that takes longer goes on in the background, and the user can type again.
const FOREGROUND_MS = 1000;
// The options of `sessions` that ask for a printed answer.
const NOT_FOR_THE_PICKER = /(?:^|\s)--(?:session|around|limit|prefix)(?=\s|$)/;

interface Completion {
  value: string;
  label: string;
  description?: string;
}

interface Command {
  summary: string;
  run(args: string, ctx: ExtensionCommandContext, session: Session): Promise<void> | void;
  complete?(args: string): Promise<Completion[]>;
}

export function registerCommands(bridge: Bridge): void {
  const call: Call = async (_ctx, operation, request, options) => {
    const { session } = bridge;
    if (!session) throw new Error("This session has ended.");
    return session.daemon.attend(operation, request, { ...options, surface: "slash" });
  };
  const slashed = (name: string) => {
    const operation = manifest.operations.find((each) => each.slash && each.name === name);
    return operation && operationCommand(bridge, operation);
  };
  const sessions: Command = {
    summary: "Search past sessions and resume one",
    run: (args, ctx, session) =>
      NOT_FOR_THE_PICKER.test(args) ? slashed("sessions")?.run(args, ctx, session) : pickSession(ctx, call, args),
  };
  const ownCommands: Record<string, Command> = {
    sessions,
    off: switchCommand(bridge, false),
    on: switchCommand(bridge, true),
  };
  // In the order of the help, which is also that of Pi's menu.
  const commands = new Map<string, Command>();
  for (const name of Object.values(manifest.groups).flat()) {
    const command = ownCommands[name] ?? slashed(name);
    if (command) commands.set(name, command);
  }
  register(bridge, "memory", umbrellaCommand(commands, call));
  for (const [name, command] of commands) register(bridge, `memory-${name}`, command);
  register(bridge, "rs", sessions);
}

function register(bridge: Bridge, name: string, { summary, run, complete }: Command): void {
  bridge.pi.registerCommand(name, {
    description: summary,
    getArgumentCompletions: async (args) => {
      const items = await complete?.(args).catch(() => []);
      return items?.length ? items : null;
    },
    handler: async (args, ctx) => {
      const { session } = bridge;
      try {
        if (session) await run(args, ctx, session);
      } catch (error) {
        if (session) tell(session, messageOf(error), "error");
      }
    },
  });
}

function tell(session: Session, text: string, level?: Level): void {
  session.screen.use((ctx) => show(ctx, text, level));
}

function operationCommand(bridge: Bridge, operation: Operation): Command {
  return {
    summary: operation.summary,
    async run(args, ctx, session) {
      const finished = runOperation(operation, args, ctx, session).then(
        (text) => tell(session, text || "Done."),
        (error) => tell(session, messageOf(error), "error"),
      );
      await (ctx.mode === "tui" ? within(FOREGROUND_MS, finished) : finished);
    },
    async complete(args) {
      const { session } = bridge;
      if (!session?.listener?.readyAt) return [];
      const request = { command: operation.name, arguments: args };
      const options = { surface: "slash" as const, signal: AbortSignal.timeout(COMPLETION_MS) };
      return (await session.daemon.request<{ items: Completion[] }>("complete", request, options)).reply.items;
    },
  };
}

async function runOperation(operation: Operation, args: string, ctx: ExtensionCommandContext, session: Session) {
  const { daemon, screen } = session;
  let choices: Choice[] = [];
  const onEvent = (event: DaemonEvent) => {
    choices = event.choices ?? choices;
    screen.follow(event);
  };
  const run = async (answers: object): Promise<string> => {
    const request = { command: operation.name, arguments: args, ...answers };
    try {
      const options = { surface: "slash" as const, credentials: operation.credentials, onEvent };
      return (await daemon.attend("slash", request, options)).text;
    } catch (error) {
      const answer = await ask(ctx, error, choices);
      return answer ? run({ ...answers, ...answer }) : "Nothing was changed.";
    }
  };
  try {
    await session.caughtUp();
    return await run({});
  } finally {
    screen.part("progress", undefined);
  }
}

/** The user's answer, if `error` is a question. Undefined if they decline. */
async function ask(ctx: ExtensionCommandContext, error: unknown, choices: Choice[]): Promise<object | undefined> {
  const question = messageOf(error);
  if (hasCode(error, "confirm")) {
    if (!ctx.hasUI) throw new Error(`${question} To go ahead, add --yes.`);
    return (await ctx.ui.confirm("pi-lore", question)) ? { yes: true } : undefined;
  }
  if (!hasCode(error, "choose")) throw error;
  const labels = choices.map((choice) => choice.label);
  if (!ctx.hasUI) throw new Error([question, ...labels, "Run it again with one of these ids."].join("\n"));
  const label = await ctx.ui.select(question, labels);
  const choice = choices.find((each) => each.label === label);
  return choice && { chosen: choice.arguments };
}

function switchCommand(bridge: Bridge, on: boolean): Command {
  return {
    summary: on ? "Store and recall again in this session" : "Neither store nor recall in this session",
    async run(_args, _ctx, session) {
      if (on && inheritsOff(session)) throw new Error("Memory is off in the session that started this one.");
      bridge.turn(on);
      if (!on) {
        if (session.role !== "child") for (const other of openBridges()) if (other.role === "child") other.turn(false);
        return tell(session, "Memory is off for this session: nothing is stored or recalled until /memory-on.");
      }
      await within(FOREGROUND_MS, session.prepared);
      tell(session, session.isActive ? "Memory is on." : EXCLUDED);
    },
  };
}

/** It fits one screen, since the terminal shows the end of a longer text. Pi's menu has every summary. */
function helpFor(commands: Map<string, Command>): string {
  const groups = Object.entries(manifest.groups).flatMap(([title, all], place) => {
    const names = all.filter((name) => commands.has(name));
    if (place > 0) return names.length ? [`${title}: ${names.join(", ")}`] : [];
    return [`${title}:`, ...names.map((name) => `  /memory ${name.padEnd(10)} ${commands.get(name)?.summary}`)];
  });
  return [...groups, "Run one as /memory NAME or /memory-NAME. In the terminal, /memory alone opens a picker."].join(
    "\n",
  );
}

function umbrellaCommand(commands: Map<string, Command>, call: Call): Command {
  const split = (text: string) => {
    const [, name = "", space = "", args = ""] = text.match(/^\s*(\S*)(\s*)(.*)$/s) ?? [];
    return { name: name.toLowerCase(), isWhole: space !== "", args };
  };
  const names = [...commands.keys(), "help"];
  return {
    summary: "See and fix what is remembered. /memory help lists the commands",
    async run(text, ctx, session) {
      const { name, args } = split(text);
      const command = commands.get(name);
      if (command) await command.run(args, ctx, session);
      else if (name === "" && ctx.mode === "tui") await session.caughtUp().then(() => pickMemory(ctx, call));
      else if (name === "" || name === "help") tell(session, helpFor(commands));
      else tell(session, `There is no /memory ${name}. Type /memory help for the list.`, "error");
    },
    async complete(text) {
      const { name, isWhole, args } = split(text);
      if (isWhole) {
        const items = (await commands.get(name)?.complete?.(args)) ?? [];
        return items.map((item) => ({ ...item, value: `${name} ${item.value}` }));
      }
      // While a menu is open, Enter takes an entry instead of running what was typed.
      if (name === "" || names.includes(name)) return [];
      return names
        .filter((other) => other.startsWith(name))
        .map((value) => ({ value, label: value, description: commands.get(value)?.summary }));
    },
  };
}
