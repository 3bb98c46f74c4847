#include "tests/sim/world/chance.h"

#include "common/base/memory.h"

static uint64_t state;

void chance_seed(uint64_t seed) {
    state = seed;
    state = any_number(); // Or neighbouring seeds could run into each other's sequence.
}

// SplitMix64.
uint64_t any_number(void) {
    uint64_t mixed = state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
}

uint64_t any_scale(uint64_t low, uint64_t high) {
    uint64_t doublings = 63 - (uint64_t)__builtin_clzll(high / low);
    uint64_t floor = low << any_between(0, doublings);
    return any_between(floor, MIN_OF(2 * floor, high));
}
