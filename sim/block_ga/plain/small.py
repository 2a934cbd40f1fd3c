"""One generation of the Royal Road GA on a `SmallPopulation`, by the method of `large`."""

from typing import Any

from ...jit import inline, inline_only
from ...random.streams import poisson
from ...simd.hints import no_unroll
from ...simd.memory import load_bytes, store_bytes
from ...simd.vectors import byte_lanes, choose, lane, lane_bits, signed
from .. import genome
from ..mutation import site_position, take_sites
from ..population import AHEAD, FREE, Population, entries_of, must_rewrite, slot_at, stream_of
from .large import rewrite
from .small_population import (
    SmallPopulation,
    fitness_of,
    inherit,
    members,
    select,
    set_state,
    slots_of,
)


@inline
def _next_toggles(population: Population) -> int:
    """Return the number of toggles, drawn a generation early to make mispredictions cheap."""
    stream, table = stream_of(population), population.tables.toggles
    after = signed(population.workspace[AHEAD]) or poisson(stream, table) + 1
    population.workspace[AHEAD] = poisson(stream, table) + 1
    return after - 1


@inline_only
def _rewrite(population: Population, slots: Any, toggles: int, cross: bool) -> tuple[Any, Any, int]:
    params, entries = population.params, entries_of(population)
    store_bytes(entries, slots & 0, 0, slots)
    toggles = rewrite(population, toggles, cross)
    return load_bytes(entries, params.shift), load_bytes(entries, 0), toggles


@inline
def _is_clone(small: SmallPopulation) -> bool:
    slots, present = slots_of(small), members(small)
    return not lane_bits((slots == lane(slots, 0)) & present ^ present)


@inline_only
def step(small: SmallPopulation) -> None:
    """Replace the population by its next generation."""
    no_unroll()
    population, params = small.population, small.population.params
    fitness, slots, toggles = fitness_of(small), slots_of(small), _next_toggles(population)
    clonal = params.often_clonal and _is_clone(small)
    if clonal and not toggles:
        return
    if not clonal:
        parents = select(small)
        fitness, slots = inherit(small, fitness, parents), inherit(small, slots, parents)
    cross = params.crosses and not clonal
    if must_rewrite(population, toggles, cross):
        fitness, slots, toggles = _rewrite(population, slots, toggles, cross)
    while toggles:
        site, free = signed(take_sites(population, 1)[0][0]), signed(population.workspace[FREE])
        individual = (slots & 0) + (site >> 32)
        source = slot_at(population, lane(inherit(small, slots, individual), 0))
        gained = genome.toggle(
            params.layout, source, slot_at(population, free), site_position(site)
        )
        mutant = byte_lanes() == individual
        fitness, slots = fitness + (mutant & gained), choose(mutant, (slots & 0) + free, slots)
        population.workspace[FREE], toggles = free + 1, toggles - 1
    set_state(small, fitness, slots)
