// Where the bridge's own files and the user's are.

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

export const BRIDGE_FOLDER = dirname(fileURLToPath(import.meta.url));

const root = resolve(BRIDGE_FOLDER, "..", "..");

/** The checkout or npm package that holds the bridge. A bridge inside a wheel has none. */
export const SOURCE_FOLDER = existsSync(join(root, ".pi", "package", "pi-lore.ts")) ? root : undefined;

export const AGENT_FOLDER = resolve(getAgentDir());
export const CONFIG_FILE = join(AGENT_FOLDER, "lore.toml");

/** Python environments. They are outside the package, which Pi cleans on every update. */
export const RUNTIME_FOLDER = join(AGENT_FOLDER, "lore-runtime");
