"""The variable-length GA's answers to the pipeline's questions."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, model_validator

from ...errors import InputError
from ...sim.batch import Batch, Cost
from ...sim.variable_length.simulator import STREAM_VERSION, VariableLengthGA, VariableLengthSetting
from ...theory import variable_length as theory
from ..axes import Axis
from ..model import Analyses, Constants, Description, Dimension, Model, Point, Variable
from . import description, inputs, recorded

if TYPE_CHECKING:
    import xarray as xr

    from ..report.page import Page

EVERY_STRING_UP_TO = 6
FIRST_TWO_LOCI = ("00#", "01#", "10#", "11#")


class VariableLength(Model):
    """A GA on strings whose lengths differ, with homologous crossover."""

    name: ClassVar[str] = "variable-length"
    stream_version: ClassVar[int] = STREAM_VERSION
    axes: ClassVar[tuple[Axis, ...]] = (
        inputs.SIZE,
        inputs.CROSSOVER,
        inputs.MUTATION,
        inputs.OPERATOR,
    )
    # As text, since a rerun with nothing to do needs none of them.
    analyses: ClassVar[Analyses] = tuple(
        f"{__package__}.analyses:{name}"
        for name in ("Trajectories", "Convergence", "Mixing", "Bias")
    )

    max_length: Annotated[int, BeforeValidator(inputs.LENGTH_LIMIT.value)]
    schemata: Annotated[tuple[str, ...] | None, BeforeValidator(inputs.read_schemata)] = None
    initial: Annotated[dict[str, float], BeforeValidator(inputs.read_initial)]
    fitness: Annotated[inputs.Pairs, BeforeValidator(inputs.read_fitness)] = ()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        inputs.check_lengths(
            self.max_length,
            initial=self.initial,
            fitness=dict(self.fitness),
            schemata=self.schemata or (),
        )
        if not self._any_fit(self.initial):
            raise InputError(
                "every string in initial has fitness 0, so none can be selected. "
                "Give one of them a positive fitness."
            )
        return self

    def _any_fit(self, amounts: Mapping[str, float]) -> bool:
        def fitness_of(string: str) -> float:
            return next((f for rule, f in self.fitness[::-1] if theory.matches(rule, string)), 1)

        return any(amount and fitness_of(string) for string, amount in amounts.items())

    @property
    def recorded_schemata(self) -> tuple[str, ...]:
        """Return the schemata whose shares are traced."""
        if self.schemata:
            return self.schemata
        if self.max_length <= EVERY_STRING_UP_TO:
            return tuple(theory.all_strings(self.max_length))
        return FIRST_TWO_LOCI

    @property
    def lengths(self) -> tuple[int, ...]:
        """Return the lengths of the initial strings. No other length can ever arise."""
        return tuple(sorted(set(map(len, self.initial))))

    @property
    def stops_early(self) -> bool:
        """Return whether a run can end because every string has fitness 0."""
        return any(value == 0 for _, value in self.fitness)

    def counts(self, M: int) -> dict[str, int]:
        """Return the individuals of each string in generation 0."""
        return inputs.whole_individuals(tuple(self.initial.items()), M)

    def setting(self, point: Point) -> VariableLengthSetting:
        """Return the simulator's setting for a point."""
        rates = point["p_c"], point["p_m"]
        return VariableLengthSetting(
            self.counts(point["M"]), *rates, point["operator"], dict(self.fitness)
        )

    def point(self, values: Mapping[str, Any]) -> Point:
        """Return the point, unless its rounded population has no string that can be selected."""
        if self.stops_early and not self._any_fit(self.counts(values["M"])):
            raise InputError(
                f"at M = {values['M']:,}, initial rounds to individuals that all have fitness 0. "
                "Raise M, or the share of a string with positive fitness."
            )
        return dict(values)

    def run_variables(self) -> tuple[Variable, ...]:
        """Return the traces of shares, and each run's sums for the mixing rates."""
        return recorded.RECORDED

    def dimensions(self) -> tuple[Dimension, ...]:
        """Return the dimensions of schemata, lengths and loci."""
        return (
            replace(recorded.SCHEMA, labels=self.recorded_schemata),
            replace(recorded.LENGTH, labels=self.lengths),
            recorded.LOCUS,
        )

    def sizes(self, point: Point) -> Mapping[str, int]:
        """Return the numbers of schemata, lengths and loci, which are the same at every point."""
        lengths = self.lengths
        return {"schema": len(self.recorded_schemata), "length": len(lengths), "locus": lengths[-1]}

    def cost(self, point: Point) -> Cost:
        """Return the simulator's estimate for one run."""
        return VariableLengthGA.estimate(self.setting(point), self.recorded_schemata)

    def batch(
        self, point: Point, constants: Constants, seed: int, replicates: NDArray[np.int64]
    ) -> Batch:
        """Return these runs of the simulator."""
        setting = self.setting(point)
        return VariableLengthGA(setting, replicates, seed=seed, schemata=self.recorded_schemata)

    def summarised_samples(self, samples: int) -> Sequence[int]:
        """Return all early samples and ever fewer late ones, so that a summary hardly grows."""
        return recorded.SUMMARISED_SAMPLES[: bisect_left(recorded.SUMMARISED_SAMPLES, samples)]

    def advice(self, points: list[Point], generations: int, *, quick: bool = False) -> list[str]:
        """Return a warning where strings round to no individual, or theory is out of reach."""
        return [] if quick else list(self._warnings(points))

    def _warnings(self, points: list[Point]) -> Iterator[str]:
        shares = inputs.normalised(self.initial)
        sizes = sorted({point["M"] for point in points})
        if short := [M for M in sizes if not all(self.counts(M).values())]:
            lost = sum(count == 0 for count in self.counts(short[-1]).values())
            yield (
                f"At M = {short[-1]:,}, {lost:,} of the {len(shares):,} initial strings round to "
                "no individual. Predictions start from the rounded population."
            )
        schemata = self.recorded_schemata
        for operator in sorted({point["operator"] for point in points}):
            reached = theory.within_reach(
                shares, schemata, fitness=dict(self.fitness), operator=operator
            )
            if not all(reached):
                yield (
                    f"With {operator} crossover, {reached.count(False):,} of the {len(schemata):,} "
                    "schemata get no exact trajectory: with the fitness rules they define too many "
                    f"loci. The limit is {theory.MAX_LOCI[operator]}."
                )

    def describe(self, points: list[Point]) -> Description:
        """Return the GA and its analyses in words."""
        return description.describe(points, self.initial, self.fitness)

    def report(self, store: "xr.DataTree", points: list[Point]) -> "Page":
        """Return the findings, the bias over M and each point's charts."""
        from .page import page

        return page(store, points, self.advice, bool(self.fitness))
