// Input in bulk, for the tests of the limits.
export const times = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index)).join("");

/** Nine lists, each of nine aliases of the one before: 400 million items in a few hundred bytes. */
export const nestedAliases = (indent = "") =>
  times(9, (level) => `${indent}- &a${level} [${times(9, () => (level ? `*a${level - 1}, ` : "item, "))}]\n`);

export const manyUsers = (count: number, roles = "[read]", passwordFile = "app-password") =>
  times(count, (index) => `  - { name: user${index}, roles: ${roles}, passwordFile: ${passwordFile} }\n`);
