// A Stryker test runner for the tests in test/unit that need no file, timer or server. Stryker's own runner for vitest starts a
// worker for each mutant, which takes over a second. This one bundles the tests once, and calls them in its own process.
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { compileFunction } from "node:vm";
import { build } from "esbuild";
import { expect } from "vitest";

const NEEDS_VITEST = /^(config|docs|limits|manifests|unreadable)\./;
const require = createRequire(import.meta.url);

class Runner {
  capabilities = () => ({ reloadEnvironment: true });

  async init() {
    const files = readdirSync("test/unit").filter((name) => !NEEDS_VITEST.test(name));
    const stdin = {
      contents: files.map((name) => `import "./test/unit/${name}";`).join("\n"),
      resolveDir: process.cwd(),
    };
    const { outputFiles } = await build({
      stdin,
      bundle: true,
      platform: "node",
      packages: "external",
      write: false,
      logLevel: "error",
    });
    this.bundle = compileFunction(outputFiles[0].text, ["require"]);
    this.stryker = globalThis.__stryker__ ??= {};
    this.tests = this.#load();
  }

  async dryRun() {
    const tests = [];
    for (const test of this.tests) {
      const [start, failureMessage] = [performance.now(), await this.#failureOf(test)];
      tests.push({
        id: test.id,
        name: test.name,
        status: failureMessage ? 1 : 0,
        failureMessage,
        timeSpentMs: performance.now() - start,
      });
    }
    return { status: "complete", tests, mutantCoverage: this.stryker.mutantCoverage };
  }

  async mutantRun({ activeMutant, mutantActivation, testFilter, hitLimit }) {
    Object.assign(this.stryker, { activeMutant: activeMutant.id, hitLimit, hitCount: 0 });
    const killed = (failureMessage, ...killedBy) => ({ status: "killed", failureMessage, killedBy, nrOfTests: 1 });
    try {
      const tests = (mutantActivation === "static" ? this.#load() : this.tests).filter(
        ({ id }) => testFilter?.includes(id) ?? true,
      );
      for (const test of tests) {
        const failure = await this.#failureOf(test);
        if (failure) return killed(failure, test.id);
      }
      return { status: "survived", nrOfTests: tests.length };
    } catch (error) {
      return killed(String(error));
    } finally {
      this.stryker.activeMutant = undefined;
    }
  }

  #load() {
    const tests = [];
    const test = (name, run) => tests.push({ id: String(tests.length), name, run });
    const describe = (_name, body) => body();
    for (const define of [test, describe])
      define.each = (rows) => (name, run) =>
        rows.forEach((row) => define(name, () => (Array.isArray(row) ? run(...row) : run(row))));
    const vitest = { test, describe, expect, afterAll: (end) => process.once("exit", end) };
    this.bundle((name) => (name === "vitest" ? vitest : require(name)));
    return tests;
  }

  async #failureOf({ id, run }) {
    this.stryker.currentTestId = id;
    try {
      await run();
      return undefined;
    } catch (error) {
      return String(error);
    } finally {
      this.stryker.currentTestId = undefined;
    }
  }
}

export const strykerPlugins = [{ kind: "TestRunner", name: "in-process", injectableClass: Runner }];
