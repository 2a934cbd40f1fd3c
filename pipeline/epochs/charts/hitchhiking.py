"""Hitchhiking in one replayed run: what an innovation does to the rest of the string."""

import numpy as np
import xarray as xr

from ....errors import InputError
from ...report.chart import Chart, Layer, Line, Rules, Series


def around_innovation(run: xr.Dataset, epoch: int | None, span: int | None) -> Chart:
    """Return the blocks' frequencies, and the diversity, around the first entry into an epoch."""
    if not (isinstance(run, xr.Dataset) and "block_frequency" in run):
        raise InputError("this plot shows a run from epochal.replay(..., population=True).")
    epoch, entered = _innovation(run, epoch)
    if span is None:
        best = run["best_fitness"].values[: entered + 1]
        founded = np.flatnonzero(best < best[-1]).max(initial=0)
        span = max(5 * (entered - founded), 20)
    shown = run.sel(generation=slice(entered - span, entered + span))
    generation, frequency = shown["generation"].values, shown["block_frequency"].values
    now = entered - generation[0]
    # The new block is rare until the founder appears, and has spread when the epoch begins.
    new = int(
        (frequency[now : now + span // 4 + 1].mean(axis=0) - frequency[:now].mean(axis=0)).argmax()
    )
    others = np.delete(np.arange(frequency.shape[1]), new)
    unaligned = others[frequency[: now + 1, others].max(axis=0) < 0.5]
    layers: list[Layer] = [Rules("x", [entered], label=f"epoch {epoch} begins")]
    for column in frequency.T[others]:
        layers.append(
            Line(generation, column, role="neutral", dash="solid", faint=True, label="other blocks")
        )
    layers.append(Line(generation, frequency[:, new], label=f"block {new} aligned"))
    if len(unaligned):
        per_bit = shown["block_diversity"].values[:, unaligned].mean(axis=1) / run["K"].item()
        label = "pairs that differ at a bit of the unaligned blocks"
        layers.append(Line(generation, per_bit, role=Series(1), label=label))
    return Chart(
        f"Hitchhiking at the innovation to epoch {epoch}",
        "generation",
        "share",
        layers,
        y_limits=(0, 1.02),
        caption="As the new block spreads, the other bits of its founder spread with it.",
    )


def _innovation(run: xr.Dataset, epoch: int | None) -> tuple[int, int]:
    """Return an epoch that was entered from below, and when; by default after the longest wait."""
    starts = run["start"].dropna("epoch")
    epochs, times = starts["epoch"].values[1:].tolist(), starts.values.astype(int)
    if not epochs:
        raise InputError("this run has no innovation. Replay another, or a longer one.")
    if epoch is None:
        # The innovation to the last epoch leaves no block unaligned, so it has the least to show.
        waits = np.diff(times) * np.where(np.equal(epochs, run["epoch"][-1].item()), 0, 1)
        epoch = epochs[int(waits.argmax())]
    if epoch not in epochs:
        raise InputError(f"epoch is {epoch}, but this run's innovations lead to {epochs}.")
    return epoch, int(starts.sel(epoch=epoch))
