"""What is stored of each run of a GA with epochs."""

from dataclasses import replace

from ...sim.epochs.rule import MAX_DROP, Outcome
from ..model import Dimension, Variable
from ..model.variables import STOPPED

FITNESS, SQUARED, CLASSES = "fitness", "fitness^2", "classes"
"""Units, which `EpochModel.fitness_counts` can replace."""

DURATION_BINS = 40
BY_EPOCH, TIME = ("epoch",), "generations"

EPOCH = Dimension("epoch", "epoch, by the fitness of its top class", CLASSES)
DIMENSIONS = (
    EPOCH,
    Dimension("fitness", "fitness class", CLASSES),
    Dimension("bin", "bin of mean fitness"),
    Dimension("drop", f"epochs fallen in a loss; {MAX_DROP} includes larger falls", first=1),
    Dimension(
        "duration_bin",
        "bin of duration; see the variable `duration`",
        labels=tuple(range(DURATION_BINS)),
    ),
)


def _by_epoch(
    name: str, long_name: str, units: str = "1", dtype: str = "int32", version: int = 1
) -> Variable:
    return Variable("epochs", name, ("epoch",), long_name, units, dtype, version=version)


CONSTANTS = (
    _by_epoch("quorum", "strings that establish the epoch", dtype="int64", version=2),
    _by_epoch("settled", "strings at which a visit is settled", dtype="int64", version=2),
)

_OVER_TIME = ("generation",)
CLASS_SHARE = Variable(
    "traces", "class_share", (*_OVER_TIME, "fitness"), "share of the population", dtype="float32"
)
MEAN_FITNESS = Variable("traces", "mean_fitness", _OVER_TIME, "mean fitness", FITNESS, "float32")
BEST_FITNESS = Variable("traces", "best_fitness", _OVER_TIME, "best fitness", FITNESS, "float32")
BEST_COUNT = replace(BEST_FITNESS, dtype="int16")
RESULTS = (
    _by_epoch("start", "generation at which the first visit began", "generations"),
    _by_epoch("duration", "length of the first visit, as far as it was seen", "generations"),
    Variable(
        "epochs",
        "outcome",
        ("epoch",),
        "how the first visit ended",
        dtype="int8",
        extra_attrs={
            "flag_values": [outcome.value for outcome in Outcome],
            "flag_meanings": " ".join(outcome.name.lower() for outcome in Outcome),
        },
    ),
    _by_epoch("exposure", "time in the epoch, over all visits", "generations"),
    _by_epoch("losses", "visits that ended in a loss"),
    Variable("epochs", "drops", ("epoch", "drop"), "losses, by how far they fell", dtype="int32"),
    _by_epoch("steady_exposure", "steady generations in the epoch", "generations"),
    _by_epoch("steady_losses", "losses that followed a steady generation"),
    _by_epoch("recoveries", "steady losses after which the run was as high again"),
    _by_epoch("recovery_generations", "time from steady losses to recovery or end", "generations"),
    _by_epoch("unrecovered_generations", "the part of that time with no recovery", "generations"),
    _by_epoch("level", "time average of mean fitness while steady", FITNESS, "float64", 2),
    _by_epoch("variance", "variance over time of mean fitness while steady", SQUARED, "float64", 2),
    _by_epoch("level_generations", "time that level and variance cover", "generations", version=2),
    _by_epoch("climbs", "innovations to the next epoch, followed until it settled", version=2),
    _by_epoch("climb_generations", "time from their founders to settled", "generations", version=2),
    STOPPED,
    Variable("runs", "first_hit", (), "first appearance of the optimum", "generations", "int32"),
    Variable("runs", "fitness_histogram", ("bin",), "time by mean fitness", "generations", "int32"),
)
