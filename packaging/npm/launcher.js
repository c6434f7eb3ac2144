#!/usr/bin/env node
// Runs the native binary, which npm installed as this platform's optional dependency.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const manifest = require("./package.json");

const IS_WINDOWS = process.platform === "win32";
// Windows sends Ctrl+C to the child itself, and `kill` there would end it at once.
const SIGNALS = IS_WINDOWS ? [] : ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];
const args = process.argv.slice(2);

function fail(problem, hint) {
  console.error(`agentctl: ${problem}\n  ${hint}`);
  // Claude Code takes a Stop hook's exit code 2 as an order to keep going.
  process.exit(args[0] === "hook" ? 0 : 2);
}

function findBinary() {
  const platform = IS_WINDOWS ? "win32-x64" : `${process.platform}-${process.arch}`;
  const name = `${manifest.name}-${platform}`;
  if (!(name in manifest.optionalDependencies)) {
    const known = Object.keys(manifest.optionalDependencies).map((other) => other.slice(manifest.name.length + 1));
    fail(`there is no binary for ${platform}`, `this package has ${known.join(", ")}\n  build it from source with cargo`);
  }
  try {
    return require.resolve(`${name}/bin/agentctl${IS_WINDOWS ? ".exe" : ""}`);
  } catch {
    fail(`the package ${name} is not installed`, `install ${manifest.name} again, with its optional dependencies`);
  }
}

const binary = findBinary();
// Before the child starts, so that no signal can end the launcher and leave the child running.
for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
const child = spawn(binary, args, { stdio: "inherit" });

child.on("error", (error) => {
  // The file is there, so what is missing is its loader.
  const needsGlibc = error.code === "ENOENT" && process.platform === "linux";
  const hint = needsGlibc ? "it needs glibc; build it from source with cargo" : `install ${manifest.name} again`;
  fail(`cannot run ${binary}: ${error.code}`, hint);
});
child.on("exit", (code, signal) => {
  if (SIGNALS.includes(signal)) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exitCode = code ?? 128 + constants.signals[signal];
});
