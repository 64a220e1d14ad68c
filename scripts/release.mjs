// node scripts/release.mjs --tag v1.2.3 --image REGISTRY/NAME --source https://HOST/OWNER/NAME [--out release]
// Builds the files of a release: the chart, the npm package, and the plugin with its krew manifest. It does not build the image, and it
// publishes nothing. It needs helm and tar, and `npm run build` must have run first.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { dump } from "js-yaml";

const { name, version, description } = JSON.parse(readFileSync("package.json", "utf8"));
const DEV_IMAGE = "docker.io/library/mongo-k8s-sidecar:dev";

const matching = (pattern, expected) => (text) => {
  if (!pattern.test(text.trim())) throw new InvalidArgumentError(`Expected ${expected}.`);
  return text.trim();
};
const options = new Command()
  .requiredOption(
    "--tag <tag>",
    "the git tag",
    matching(new RegExp(`^v${version.replaceAll(/[.+]/g, "\\$&")}$`), `v${version}, as in package.json`),
  )
  .requiredOption(
    "--image <name>",
    "the image, without its tag",
    matching(/^[\w.-]+(:\d+)?(\/[\w.-]+)+$/, "a name with its registry, and no tag"),
  )
  .requiredOption(
    "--source <url>",
    "the repository, whose owner is also the npm package's scope",
    matching(/^https:\/\/[\w.-]+(\/[\w.-]+){2,}$/, "https://HOST/OWNER/NAME, with no slash at the end"),
  )
  .option("--out <directory>", "where the files go", "release")
  .parse()
  .opts();
// The name of an image and the scope of a package must be in lower case, even if the owner's name has capitals.
const [image, out] = [`${options.image.toLowerCase()}:${version}`, resolve(options.out)];
const scope = `@${new URL(options.source).pathname.split("/")[1].toLowerCase()}`;
const scratch = mkdtempSync(join(tmpdir(), "release-"));
const run = (program, ...args) => execFileSync(program, args, { stdio: ["ignore", "ignore", "inherit"] });

/** Rewrites a file. Throws if nothing changes, which means that the text to be replaced is no longer in the file. */
function edit(path, change) {
  const before = readFileSync(path, "utf8");
  const after = change(before);
  if (before === after) throw new Error(`${path} no longer has the text that a release replaces.`);
  writeFileSync(path, after);
}

function packChart() {
  const chart = join(scratch, "chart");
  cpSync("k8s-examples/chart", chart, { recursive: true });
  edit(join(chart, "values.yaml"), (text) => text.replace(new RegExp(` *#.*\\n( *image: )${DEV_IMAGE}`), `$1${image}`));
  run("helm", "package", chart, `--version=${version}`, `--destination=${out}`);
}

/**
 * The package gets the owner's scope, because the unscoped name on npm belongs to an unrelated package. It also gets the `repository`
 * field, which trusted publishing requires, and with which npm resolves the README's links.
 */
function packPackage() {
  const directory = join(scratch, "package");
  const { files } = JSON.parse(readFileSync("package.json", "utf8"));
  for (const path of ["package.json", "README.md", "LICENSE", ...files.filter((each) => !each.startsWith("!"))])
    cpSync(path, join(directory, path), { recursive: true, dereference: true });
  edit(join(directory, "package.json"), (text) => {
    const { scripts: _scripts, devDependencies: _bundled, private: _private, ...manifest } = JSON.parse(text);
    const repository = { type: "git", url: `git+${options.source}.git` };
    return JSON.stringify({ ...manifest, name: `${scope}/${name}`, repository }, undefined, 2);
  });
  edit(join(directory, "docs/testing.md"), (text) => text.replaceAll("@OWNER", scope));
  run("npm", "pack", directory, "--silent", `--pack-destination=${out}`);
}

function packPlugin() {
  const [directory, file] = [join(scratch, "plugin"), `kubectl-mongo_sidecar-${version}.tar.gz`];
  // The archive has no package.json, so the plugin needs the extension .mjs for Node to load it as an ES module.
  const files = {
    "dist/plugin.js": "plugin.mjs",
    LICENSE: "LICENSE",
    "dist/THIRD-PARTY-LICENSES": "THIRD-PARTY-LICENSES",
  };
  for (const [from, to] of Object.entries(files)) cpSync(from, join(directory, to));
  run("tar", "-czf", join(out, file), "-C", directory, ...Object.values(files));
  const platform = {
    selector: { matchExpressions: [{ key: "os", operator: "In", values: ["darwin", "linux"] }] },
    uri: `${options.source}/releases/download/${options.tag}/${file}`,
    sha256: createHash("sha256")
      .update(readFileSync(join(out, file)))
      .digest("hex"),
    bin: "plugin.mjs",
  };
  const spec = {
    version: options.tag,
    homepage: options.source,
    shortDescription: "Look after a MongoDB replica set",
    description: `Shows the status and history of a set, moves its primary, recovers it, and checks manifests. For ${name}: ${description}.`,
    caveats: "This plugin needs Node 20.19 or later on the PATH.",
    platforms: [platform],
  };
  const manifest = {
    apiVersion: "krew.googlecontainertools.github.com/v1alpha2",
    kind: "Plugin",
    metadata: { name: "mongo-sidecar" },
    spec,
  };
  writeFileSync(join(out, "mongo-sidecar.yaml"), dump(manifest));
}

try {
  mkdirSync(out, { recursive: true });
  packChart();
  packPackage();
  packPlugin();
  console.log(`The files of ${options.tag}, for the image ${image}, are in ${options.out}.`);
} finally {
  rmSync(scratch, { recursive: true });
}
