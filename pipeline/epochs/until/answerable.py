"""Refuse a question that no number of runs could answer, before it spends them all."""

from typing import Any

from ...errors import InputError
from ...model import Point
from ...spelling import point_text
from .goal import GROUPS, Goal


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
    quantity, epoch, start = goal.quantity, goal.epoch_at(point), point.get("start_epoch")
    reachable = model.reachable(point)
    if GROUPS[quantity] == "optimum":
        return "" if reachable[last] else "no run can reach the optimum"
    if start is not None and epoch < start:
        return f"runs that start in epoch {start} say nothing of epoch {epoch}. Start them there"
    if start is not None and epoch > start and "innovation" in model.stop:
        return f"runs stop on leaving epoch {start}. Start them in epoch {epoch}"
    if epoch == last and "optimum" in model.stop:
        return 'runs stop on entering that epoch. Leave "optimum" out of stop'
    if quantity == "critical_q":  # a search that finds no loss soon gives up
        return ""
    if epoch is not None and not reachable[epoch]:
        return f"no run can reach epoch {epoch}"
    if quantity != "level" and reachable.sum() == 1:
        return "runs stay in the epoch that they start in"
    if quantity == "mean_time" or (quantity == "mean_duration" and epoch == last):
        if model.keeps_best(point):
            return "the best individual always survives, so no epoch is lost"
        if epoch == 0:
            return "epoch 0 cannot be lost"
    return ""
