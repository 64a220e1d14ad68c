// A Stryker test runner for the tests in test/unit that need no file, timer or server. Stryker's own runner for vitest starts a worker
// for each mutant, which takes over a second. This runner bundles the tests once, and calls them in its own process.
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { compileFunction } from "node:vm";
import { build } from "esbuild";
import { expect } from "vitest";

const NEEDS_VITEST =
  /(^|\/)(settings|docs|hello-stream|limits|check|unreadable-files|package-name)\.|backup\/(?!decisions\/)/;
/** The names of the tests that mutation testing skips, because they are too slow. */
const LEFT_OUT = /for an hour; the changes stop|^Ready flips on all/;
const require = createRequire(import.meta.url);

class Runner {
  capabilities = () => ({ reloadEnvironment: true });

  async init() {
    const files = readdirSync("test/unit", { recursive: true }).filter(
      (name) => name.endsWith(".ts") && !NEEDS_VITEST.test(name),
    );
    const stdin = {
      contents: files.map((name) => `import "./test/unit/${String(name)}";`).join("\n"),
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
    // A mutant in code that runs while the test files load would be tried against every test, which is slow. If some tests also run
    // that code themselves, only those tests are tried.
    const { mutantCoverage } = this.stryker;
    for (const id of Object.values(mutantCoverage.perTest).flatMap(Object.keys)) delete mutantCoverage.static[id];
    return { status: "complete", tests, mutantCoverage };
  }

  async mutantRun({ activeMutant, mutantActivation, testFilter, hitLimit }) {
    Object.assign(this.stryker, { activeMutant: activeMutant.id, hitLimit, hitCount: 0 });
    const killed = (failureMessage, ...killedBy) => ({ status: "killed", failureMessage, killedBy, nrOfTests: 1 });
    try {
      const wanted = testFilter && new Set(testFilter);
      const tests = (mutantActivation === "static" ? this.#load() : this.tests).filter(
        ({ id }) => wanted?.has(id) ?? true,
      );
      // Mutants come in the order of the source, so a test that has just caught a mutant is the likeliest to catch the next mutant,
      // and is run first.
      tests.sort((a, b) => (b.killedAt ?? 0) - (a.killedAt ?? 0));
      for (const test of tests) {
        const failure = await this.#failureOf(test);
        if (!failure) continue;
        test.killedAt = performance.now();
        return killed(failure, test.id);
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
    const test = (name, run) => LEFT_OUT.test(name) || tests.push({ id: String(tests.length), name, run });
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
