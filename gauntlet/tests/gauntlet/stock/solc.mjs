// npm's solc behind the two commands that forge gives a native one: `--version` and `--standard-json`.
import { readFileSync } from "node:fs";
import solc from "solc";

if (process.argv.includes("--version")) {
  console.log(`Version: ${solc.version()}`);
} else {
  console.log(solc.compile(readFileSync(0, "utf8")));
}
