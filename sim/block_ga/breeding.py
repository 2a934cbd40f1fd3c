"""Start and breed a population of any setting, by the plain kernel or by the general one.

``options`` is the population's ``tables.options``, which is None for the Royal Road GA. It is an
argument of its own because numba then compiles only the branch that applies.
"""

from ..jit import inline, subroutine
from ..simd.hints import never_inline
from . import initial
from .general import generation as general
from .general.founders import draw_from_pattern
from .general.options import Options, new_options
from .general.user_landscape import raise_failure
from .parameters import Method, Parameters, Tables, prepare_parameters
from .plain import large
from .population import Population
from .setting import Setting


def prepare(setting: Setting, method: Method = Method.LARGE) -> tuple[Parameters, Tables]:
    """Return what a kernel needs to breed a setting. ``method`` matters for the Royal Road GA."""
    if setting.is_plain:
        return prepare_parameters(setting, method)
    params, tables = prepare_parameters(setting, Method.GENERAL)
    options = new_options(setting, params)
    if options.one_way.dense or not setting.allows_shortcuts:
        params = params._replace(rewrites=True, often_clonal=False)
    return params, tables._replace(options=options)


def check_scores(setting: Setting, tables: Tables) -> None:
    """Raise `ScoreError` if a user's landscape has failed in a kernel that had these tables."""
    if tables.options is not None:
        raise_failure(setting, tables.options.scorer.user)


@subroutine
def step(strings: Population, options: Options | None) -> None:
    """Replace the population by its next generation."""
    if options is None:
        large.step(strings)
    else:
        general.step(strings)


@inline
def adopt(strings: Population, options: Options | None) -> None:
    """Make the population out of the genomes written to `blank_genomes`, in their order."""
    if options is None:
        large.adopt(strings)
    else:
        general.adopt(strings)


@subroutine
def populate(strings: Population, options: Options | None, start_epoch: int) -> None:
    """Make generation 0. ``start_epoch`` is the setting's `first_epoch`."""
    never_inline()
    if start_epoch < 0:
        initial.draw_random_genomes(strings)
    else:
        if options is None:
            initial.draw_founder(strings, start_epoch)
        else:
            draw_from_pattern(strings, options.founder)
        initial.copy_founder(strings)
    adopt(strings, options)
