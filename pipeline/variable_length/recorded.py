"""What is stored of each variable-length run."""

from dataclasses import replace

from ...sim.variable_length.simulator import MIXING_GENERATIONS
from ..model import Dimension, Variable
from ..model.variables import STOPPED

SCHEMA = Dimension("schema", "string or schema")
LENGTH = Dimension("length", "length class", "bits")
LOCUS = Dimension("locus", "locus, from the left", first=1)

SUMMARISED_SAMPLES = (
    *range(10_000),
    *(digits * 10**power for power in range(2, 7) for digits in range(100, 1000)),
)
"""The first 10,000 samples, and then those whose number has three significant digits."""

OVER_TIME = ("generation",)
BY_LENGTH, BY_SCHEMA, BY_LOCUS = (*OVER_TIME, "length"), (*OVER_TIME, "schema"), ("locus",)
TRACER = "share of strings of the shortest class that begin with 1"
_WINDOW = f"summed over the first {MIXING_GENERATIONS} generations"

MEAN_FITNESS = Variable("traces", "mean_fitness", OVER_TIME, "mean fitness")
RECORDED = (
    MEAN_FITNESS,
    Variable("traces", "length_share", BY_LENGTH, "share of the population", dtype="float32"),
    Variable("traces", "proportion", BY_SCHEMA, "share of the population", dtype="float32"),
    Variable("traces", "tracer_share", OVER_TIME, TRACER, dtype="float32"),
    replace(STOPPED, long_name="whether the run ended with all fitness 0"),
    Variable("runs", "gap_squares", BY_LOCUS, f"allele gap D(t) squared, {_WINDOW}"),
    Variable("runs", "gap_products", BY_LOCUS, f"D(t) D(t+1), {_WINDOW}"),
    Variable(
        "runs", "gap_reach", BY_LOCUS, f"D(t) squared times the share with the locus, {_WINDOW}"
    ),
)
