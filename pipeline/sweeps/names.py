"""The names that a formula cannot give to an axis of its own, because they mean something else."""

from collections.abc import Iterator

from ..model import Model

_TAKEN = """
    model grid case name until evaluations seed replicates generations record_every top
    point replicate generation last_generation runs threshold bracket next_q converged work repeats
    store workers threads client rtol max_work population genomes snapshot string bit block
    diversity block_diversity block_frequency method tolerance drop indexers
"""
"""Keys of sweep files, keywords of calls and of `sel`, and names that results add to a model's."""


def is_taken(name: str, model: Model) -> bool:
    """Return whether a key, a dimension or a variable has this name already, in any letter case."""
    # Everything that is taken has three letters or more, and listing it loads the analyses.
    return len(name) > 2 and name.lower() in _taken(model)


def _taken(model: Model) -> Iterator[str]:
    variables = (
        *model.model_copy(update=model.in_replays).run_variables(),
        *model.constant_variables(),
    )
    yield from (*_TAKEN.split(), *type(model).model_fields)
    yield from (axis.name for axis in type(model).axes)
    yield from (dimension.name for dimension in model.dimensions())
    for variable in (*variables, *model.summary_variables()):
        yield from (variable.name.lower(), variable.group)
