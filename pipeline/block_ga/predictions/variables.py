"""The variables that the two theories predict, for several settings at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....theory import refined
from ....theory.royal_road import fluctuations
from ....theory.royal_road.centres import epoch_centres
from ....theory.royal_road.destabilization import log10_destabilization_time
from ....theory.royal_road.durations import epoch_duration
from ....theory.royal_road.innovations import innovation_duration
from ....theory.royal_road.parameters import Floats, rates_at_once
from ....theory.royal_road.spectrum import eigenvalues
from ...epochs.recorded import FITNESS

PREDICTED = {
    "eigenvalues": ("eigenvalue g_n of the generation operator (5.21)", "blocks"),
    "epoch_fitness": ("mean fitness f_n at the epoch centre (6.14)", "blocks"),
    "top_fraction": ("share p_n of the top class at the epoch centre (6.5)", "1"),
    "fitness_variance": ("variance of mean fitness, to first order in q (6.48)", "blocks^2"),
    "fitness_variance_linear": ("variance of mean fitness, for small noise", "blocks^2"),
    "restoring_rate": ("restoring rate of the top class (6.55)", "1/generation"),
    "log10_destabilization_time": ("log10 of the mean time to loss (6.57)", "log10(generations)"),
    "epoch_duration": ("mean wait for the next innovation (7.11)", "generations"),
    "innovation_duration": ("time to climb to the next epoch (6.31)", "generations"),
}
"""The long name and units of each predicted variable."""

WITH_CROSSOVER = ("epoch_fitness", "eigenvalues")
"""The paper's variables that it applies to the GA with one-point crossover too: its levels."""

REFINED = {
    "refined_level": ("time average of mean fitness, by the refined theory", FITNESS),
    "refined_epoch_duration": ("mean first visit, by the refined theory", "generations"),
    "refined_log10_destabilization_time": (
        "log10 of the mean time to loss, by the refined theory",
        "log10(generations)",
    ),
}
"""The same for the refined theory, and for the flags that say where each of its values holds."""
REFINED |= {f"{name}_holds": (f"whether {name} is in its tested range", "1") for name in REFINED}


def paper_variables(N: int, K: int, q: Sequence[float], M: ArrayLike) -> dict[str, Floats]:
    """Return each variable of ``PREDICTED`` over pairs of q and M, and the epochs 0..N.

    A time that never ends, as at q = 0, is NaN.
    """
    sizes, found = np.asarray(M, float), {name: np.empty((len(q), N + 1)) for name in PREDICTED}
    pairs_of: dict[float, list[int]] = {}
    for pair, rate in enumerate(q):
        pairs_of.setdefault(rate, []).append(pair)
    for rates in rates_at_once(N, list(pairs_of)):
        # What does not depend on M is done once for each rate, whose sizes fill a column.
        cells = [(p, i, j) for j, rate in enumerate(rates) for i, p in enumerate(pairs_of[rate])]
        pairs, rows, columns = np.array(cells).T
        table = np.ones((rows.max() + 1, len(rates)))
        table[rows, columns] = sizes[pairs]
        for name, values in _by_size_and_rate(N, K, rates, table).items():
            found[name][pairs] = np.broadcast_to(values, (*table.shape, N + 1))[rows, columns]
    return {name: np.where(np.isinf(values), np.nan, values) for name, values in found.items()}


def _by_size_and_rate(N: int, K: int, q: tuple[float, ...], M: Floats) -> dict[str, Floats]:
    epochs = epoch_centres(N, K, q)
    return {
        "eigenvalues": eigenvalues(N, K, q),
        "epoch_fitness": epochs.fitness,
        "top_fraction": epochs.top_fraction,
        "fitness_variance": fluctuations.fitness_variance(N, K, q, M),
        "fitness_variance_linear": fluctuations.fitness_variance_linear(N, K, q, M),
        "restoring_rate": fluctuations.restoring_rate(N, K, q, M),
        "log10_destabilization_time": log10_destabilization_time(N, K, q, M),
        "epoch_duration": epoch_duration(N, K, q, M),
        "innovation_duration": innovation_duration(N, K, q, M),
    }


def refined_variables(found: refined.Predicted) -> dict[str, NDArray[Any]]:
    """Return each variable of ``REFINED`` over (setting, epoch): numbers, NaN or boolean flags."""
    values = found.level, found.durations.mean, found.log10_loss_time, *found.holds
    return dict(zip(REFINED, values, strict=True))
