"""Refuse a question that no number of runs could answer, before it spends them all."""

from typing import Any

from ....errors import InputError
from ...model import Point
from ...model.analysed import missing_input
from ...spelling import point_text
from .goal import Goal


def check_answerable(model: Any, goal: Goal, point: Point) -> None:
    """Raise `InputError` if the quantity cannot have a value at a point of an `EpochModel`."""
    last = len(model.class_fitness(point)) - 1
    if (goal.epoch or 0) > last:
        raise InputError(f"[until] has epoch = {goal.epoch}, but the last epoch is {last}.")
    if reason := _obstacle(model, goal, point, last):
        raise InputError(
            f"[until] asks for {goal.quantity}, but no number of runs can give it at "
            f"{point_text(point)}: {reason}."
        )


def _obstacle(model: Any, goal: Goal, point: Point, last: int) -> str:
    (analysis, quantity), start = goal.declared(model), point.get("start_epoch")
    if lacking := missing_input(analysis):
        return f"the runs do not record {lacking[0]}"
    if not quantity.dims:
        return analysis.obstacle(point, quantity.name, None)
    epoch = goal.epoch_at(point)
    if start is not None and epoch < start:
        return f"runs that start in epoch {start} say nothing of epoch {epoch}. Start them there"
    if start is not None and epoch > start and "innovation" in model.stop:
        return f"runs stop on leaving epoch {start}. Start them in epoch {epoch}"
    if epoch == last and "optimum" in model.stop:
        return 'runs stop on entering that epoch. Leave "optimum" out of stop'
    if goal.is_threshold:  # a search that finds no loss soon gives up
        return ""
    if epoch is not None and not model.reachable(point)[epoch]:
        return f"no run can reach epoch {epoch}"
    return analysis.obstacle(point, quantity.name, epoch)
