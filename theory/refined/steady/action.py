"""The most likely way to lose the top class, and how unlikely it is.

One generation takes shares x to a multinomial sample of g(x), so a path has probability about
exp(-M S), with S = Σ_t KL(x_(t+1) ‖ g(x_t)). The path with the least S that ends with no top string
obeys Hamilton's equations, in which z_j tilts the chance of each child of type j:

    x_(t+1) ∝ z_(t+1) ∘ g(x_t),     log z_t = J(x_t)ᵀ z_(t+1) / (z_(t+1) · g(x_t)).

They are solved by turns, z backwards from z_top = 0 and x forwards from the centre. Each turn
gives a possible path, so the least of their actions is the nearest to S.
"""

import numpy as np
from numpy.typing import NDArray

from ...royal_road.parameters import Floats
from ..jit import compiled, inline
from ..maps.batch import Maps, contiguous, row_of
from ..maps.step import Map, advance, pull_back

MOST_TURNS, TOLERANCE = 60, 3e-4
# A turn moves the path by at most this part of the way. One that does worse halves that part.
DAMPING, RECOVERY = 0.75, 1.2
# The path lasts this many relaxation times, which are held within these bounds.
HORIZON, RELAXATION_BOUNDS = 10, (1.5, 100)
NEGLIGIBLE_SHARE = 1e-7
# With a smaller share below the top, the iteration is unstable, and is not needed.
SMALL_LOAD = 2e-3
# Keeps a poor early guess from overflowing; the final path lies far below it.
LARGEST_TILT = 30.0


def loss_action(g: Maps, centres: Floats, relaxation: Floats) -> Floats:
    """Return S for the loss of the top class from each of the ``centres``. It is the same at any M.

    It is NaN where the path would cross the corner of truncation, at which J jumps.
    """
    # Without a memory, all that counts is a generation in which every child falls.
    action = np.where(g.has_no_memory, -np.log(g.mutation[:, -1, :-1].sum(axis=1)), np.nan)
    has_path = ~g.has_no_memory & (centres[:, -1] <= g.full_share)
    load, types = centres[:, :-1].sum(axis=1), centres.shape[1]
    if len(small := np.flatnonzero(has_path & (load < SMALL_LOAD))):
        # In effect there are two classes, whose diffusion limit says how S depends on the load.
        stay, mutation, centres = np.eye(types), g.mutation.copy(), centres.copy()
        mutation[small] = stay + (mutation[small] - stay) * SMALL_LOAD / load[small, None, None]
        g = g._replace(mutation=mutation)
        centres[small] = g.take(small).fixed_point()
    lowest = np.minimum((centres > NEGLIGIBLE_SHARE).argmax(axis=1), max(types - 5, 0))
    for first in set(lowest[has_path].tolist()):
        rows = np.flatnonzero(has_path & (lowest == first))
        steps = np.rint(HORIZON * relaxation[rows].clip(*RELAXATION_BOUNDS)).astype(np.intp)
        found, paths = np.empty(len(rows)), np.empty((4, steps.max() + 1, types - first))
        maps, starts = g.take(rows).above(first), contiguous(centres[rows, first:])
        _least_actions(*maps.packed(), starts, steps, paths, found)
        action[rows] = found
    action[small] *= _two_classes(load[small]) / _two_classes(SMALL_LOAD)
    return action


def _two_classes(load: Floats | float) -> Floats:
    return np.asarray(1 - load + load * np.log(load))


@compiled
def _least_actions(
    g: Maps,
    scratch: Floats,
    centres: Floats,
    steps: NDArray[np.intp],
    paths: Floats,
    actions: Floats,
) -> None:
    types = centres.shape[1]
    for row in range(len(centres)):
        one, end = row_of(g, scratch, row), steps[row]
        path, tilted, tilt, log_tilt = paths[0, : end + 1], paths[1], paths[2], paths[3]
        # The first guess: the top class gives way to the one below, as in a takeover run backwards.
        for t in range(end + 1):
            remaining = np.tanh(HORIZON * (1 - t / end) / 4) ** 2 if t else 1.0
            for j in range(types):
                path[t, j] = tilted[t, j] = centres[row, j]
            path[t, types - 2] += path[t, types - 1] * (1 - remaining)
            path[t, types - 1] *= remaining
        for j in range(types):
            tilt[end, j], log_tilt[end, j] = j < types - 1, 0.0
        least, previous, damping = np.inf, np.inf, DAMPING
        for _ in range(MOST_TURNS):
            action = _turn(one, path, tilted, tilt, log_tilt)
            least = min(least, action)
            if max(abs(action - previous) / damping, action - least) < TOLERANCE * least:
                break
            damping = min(damping * RECOVERY, DAMPING) if action <= previous else damping / 2
            previous = action
            for t in range(1, end + 1):
                for j in range(types):
                    path[t, j] += damping * (tilted[t, j] - path[t, j])
        actions[row] = least


@inline
def _turn(g: Map, path: Floats, tilted: Floats, tilt: Floats, log_tilt: Floats) -> float:
    """Fill in the tilts that suit ``path``, and the ``tilted`` path. Return the latter's action."""
    end, types, action = len(path) - 1, path.shape[1], 0.0
    for t in range(end - 1, 0, -1):
        scale = 1 / pull_back(g, path[t], tilt[t + 1], log_tilt[t])
        for j in range(types):
            log_tilt[t, j] = min(log_tilt[t, j] * scale, LARGEST_TILT)
            tilt[t, j] = np.exp(log_tilt[t, j])
    for t in range(1, end + 1):
        advance(g, tilted[t - 1], tilted[t])
        total = 0.0
        for j in range(types):
            total += tilt[t, j] * tilted[t, j]
        action -= np.log(total)
        for j in range(types):
            tilted[t, j] *= tilt[t, j] * (1 / total)
            action += tilted[t, j] * log_tilt[t, j]
    return action
