"""Write the manual's table of the grid's keys from their declarations: `uv run docs/tables.py`."""

import re
from pathlib import Path

from epochal.pipeline.block_ga.axes import AXES
from epochal.pipeline.block_ga.predictions.algorithm import SUPPORTED
from epochal.pipeline.block_ga.simulators import SIMULATORS
from epochal.sim.block_ga.splitting.estimator import SUPPORTS

PAGE = Path(__file__).with_name("sweeps.md")


def rows():
    """Yield the lines of the table."""
    yield from ("| Key | Meaning | Not supported by |", "| --- | --- | --- |")
    lists = {f'`"{name}"`': runs.supports for name, runs in SIMULATORS.items()}
    lists |= {"`loss_time`": (*SUPPORTS, "elite", "start_score"), "the theory": SUPPORTED}
    for axis in AXES:
        is_option = axis.optional or axis.default is not None
        lacking = [name for name, own in lists.items() if is_option and axis.name not in own]
        yield f"| `{axis.name}` | {axis.help} | {', '.join(lacking)} |"


def current():
    """Return the page with the table as it should be."""
    table = "".join(f"{row}\n" for row in rows())
    old = r"(?<=docs/tables.py -->\n\n)(\|.*\n)*"
    return re.sub(old, lambda _: table, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current(), encoding="utf-8")
