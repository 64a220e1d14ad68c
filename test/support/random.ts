/** Numbers in [0, 1) that depend on the seed alone: a linear congruential generator, which is enough to pick faults. */
export function seededRandom(seed: number) {
  let state = Math.imul(seed + 1, 2_654_435_761) >>> 0;
  return () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}
