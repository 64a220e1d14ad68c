// Builds very large inputs, for the tests of the limits on manifests and users files.
export const times = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index)).join("");

/** Nine YAML lists, each holding nine aliases of the list before. A few hundred bytes expand to 400 million items. */
export const nestedAliases = (indent = "") =>
  times(9, (level) => `${indent}- &a${level} [${times(9, () => (level ? `*a${level - 1}, ` : "item, "))}]\n`);

export const manyUsers = (count: number, roles = "[read]", passwordFile = "app-password") =>
  times(count, (index) => `  - { name: user${index}, roles: ${roles}, passwordFile: ${passwordFile} }\n`);
