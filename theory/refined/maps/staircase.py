"""Mutation between the classes of the Royal Staircase. Arrays have a row for each GA."""

import numpy as np

from ...royal_road.parameters import Floats
from ..algorithm import Algorithms


def mutation(gas: Algorithms, weights: Floats) -> Floats:
    """Return the mutation in epoch n, where each lower class j has two types.

    Type 2j + 1 is *near*: one flip would return it to the top class. Type 2j is *far*, and its
    repairs stop short of the top. Nothing selects the blocks behind the first broken one. They have
    drifted for a geometric time, since a line in class j shrinks by a constant factor.
    """
    n, K, block = weights.shape[1] - 1, gas.K, gas.block_mutation
    keep = block[:, 0, :1]
    growth = weights * keep ** np.arange(n + 1)
    shrink = np.minimum(growth / growth[:, -1:], 1 - 1e-6)[..., None, None]
    by_class = block[:, None]
    while_broken = np.linalg.inv(np.eye(K) - shrink * by_class[..., 1:, 1:])
    broken = (by_class[..., :1, 1:] @ while_broken)[:, :, 0]
    broken /= broken.sum(axis=2, keepdims=True)
    drifted = ((1 - shrink) * np.linalg.inv(np.eye(K + 1) - shrink * by_class))[:, :, 0]
    aligns = by_class[..., 0]
    classes = first_unaligned(keep, np.vecdot(broken, aligns[..., 1:]), np.vecdot(drifted, aligns))

    lower, others, one_zero = np.arange(n), keep ** (n - 1), broken[:, n - 1, :1]
    far, near, top = 2 * lower, 2 * lower + 1, 2 * n
    falls, rises = np.tril(classes[:, :n, :n], -1), np.triu(classes[:, :n, :n], 1)
    rises *= 1 + classes[:, :n, n:] / np.maximum(rises.sum(axis=2, keepdims=True), 1e-300)
    moves = np.zeros((len(weights), top + 1, top + 1))
    moves[:, far[:, None], far], moves[:, near[:, None], far] = falls + rises, falls
    # In class n - 1 no block lies behind, so a string is near as soon as its block has one zero.
    moves[:, far[:-1], -3:-1] = rises[:, :-1, -1:] * np.stack([1 - one_zero, one_zero], axis=2)
    to_one_zero = np.vecdot(broken[:, n - 1, 1:], block[:, 2:, 1])[:, None]
    moves[:, -3, -2:-1] = others * to_one_zero / np.maximum(1 - one_zero, 1e-300)
    moves[:, near, near], moves[:, near, top] = others * block[:, 1, 1:2], others * block[:, 1, :1]
    moves[:, top, near], moves[:, top, top:] = others * block[:, 0, 1:2], others * keep
    moves[:, top, far] = np.maximum(classes[:, n, :n] - moves[:, top, near], 0)
    # Every other child stays in its parent's class, and is far.
    moves[:, np.arange(top), far.repeat(2)] += np.maximum(1 - moves[:, :-1].sum(axis=2), 0)
    return moves


def first_unaligned(keep: Floats, repair: Floats, behind: Floats) -> Floats:
    """Return [row, j, i]: the chance that a child of class j has class i.

    Its first j blocks are aligned with the chance ``keep[row, 0]``, the next with
    ``repair[row, j]``, and each later one with ``behind[row, j]``.
    """
    place = np.arange(repair.shape[1])
    parent = place[:, None]
    conditions = [place == place[-1], place < parent, place == parent]
    aligned = np.select(conditions, [0, keep[..., None], repair[..., None]], behind[..., None])
    reached = np.ones(aligned.shape)
    np.cumprod(aligned[..., :-1], axis=2, out=reached[..., 1:])
    return np.asarray(reached * (1 - aligned))
