// Repeatable random numbers, for the tests that pick faults and delays.
/**
 * Returns a source of numbers in [0, 1) that depend on the seed alone. A linear congruential generator is good enough to pick
 * faults.
 */
export function seededRandom(seed: number) {
  let state = Math.imul(seed + 1, 2_654_435_761) >>> 0;
  return () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}
