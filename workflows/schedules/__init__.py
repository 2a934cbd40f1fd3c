"""Write schedules that call `epochal regenerate` daily, each quoted by its own format's rules."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import PurePath

from ...errors import InputError
from ...pipeline.paths import local_path
from ...pipeline.spelling import match_name, short_repr
from ...pipeline.store.files import Folder, files_at

TEMPLATES = {
    "cron": "crontab",
    "systemd-service": "epochal.service",
    "systemd-timer": "epochal.timer",
    "scrontab": "scrontab",
    "github": "github.yml",
}
_LONGEST_CRON_COMMAND = 998


def schedule(
    kind: str,
    folder: str | None,
    output: str,
    *,
    at: str = "03:17",
    cluster: str | None = None,
    imports: Sequence[str] = (),
    options: Sequence[str] = (),
) -> str:
    """Return the text of a schedule for ``epochal regenerate FOLDER -o OUTPUT OPTIONS``.

    It names this installation of epochal and absolute paths, as a scheduler's environment is
    bare. A GitHub workflow instead takes paths within the repository.
    """
    import jinja2

    kind = match_name(kind, TEMPLATES, "kind of schedule")
    time = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", at, re.ASCII)
    if not time:
        raise InputError(f"--at is {short_repr(at)}, but it must be a time of day, such as 03:17.")
    place = _in_repository if kind == "github" else lambda path: str(local_path(path))
    out = files_at(output)  # refuses a URL that holds a secret
    is_url = not isinstance(out, Folder)
    output = out.location if is_url else place(output)
    words = ["epochal" if kind == "github" else _program(), "regenerate"]
    words += [] if folder is None else [place(folder)]
    words += ["-o", output, *(["--cluster", place(cluster)] if cluster else []), *options]
    words += [word for file in imports for word in ("--import", place(file))]
    words += ["--skip-if-busy", *(["--quiet"] if kind == "cron" else [])]
    for word in words:
        if not word.isprintable():
            raise InputError(
                f"{short_repr(word)} has a control character, which a schedule cannot hold."
            )
    if kind == "github" and not is_url and re.search(r"[*?\[\]\\]|\$\{\{|^\./\.?$", output):
        raise InputError(f"GitHub would not take {output} as one folder. Give -o a plainer name.")
    quote = {"cron": _for_cron, "systemd-service": _for_systemd, "github": _for_github}
    text = resources.files(__name__).joinpath(TEMPLATES[kind]).read_text(encoding="utf-8")
    template = jinja2.Template(
        text, "<%", "%>", "<<", ">>", trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    rendered: str = template.render(
        command=quote.get(kind, shlex.join)(words),
        hour=int(time[1]),
        minute=int(time[2]),
        folder=None if is_url else json.dumps(output, ensure_ascii=False),
    )
    return rendered


def _program() -> str:
    installed = metadata.files("epochal") or ()
    return next(
        os.path.abspath(f.locate()) for f in installed if f.name in ("epochal", "epochal.exe")
    )


def _in_repository(path: str) -> str:
    if os.path.isabs(path) or path.startswith("~") or ".." in PurePath(path).parts:
        raise InputError(f"{path} will not exist on GitHub. Give a path within the repository.")
    return f"./{PurePath(path).as_posix()}"


def _for_cron(words: Sequence[str]) -> str:
    """Quote for cron, which ends a command at a bare %, and may misread two backslashes."""
    command = shlex.join(words).replace("\\", "\\''").replace("%", "\\%")
    if len(command.encode()) > _LONGEST_CRON_COMMAND:
        raise InputError(
            f"The command has {len(command.encode()):,} bytes, and cron takes "
            f"{_LONGEST_CRON_COMMAND}. Use shorter paths, or a systemd timer."
        )
    return command


def _for_systemd(words: Sequence[str]) -> str:
    """Quote for systemd, which has no shell, and expands % everywhere and $ in the arguments."""
    words = [words[0], *(word.replace("$", "$$") for word in words[1:])]
    return " ".join(json.dumps(word, ensure_ascii=False).replace("%", "%%") for word in words)


def _for_github(words: Sequence[str]) -> str:
    """Quote a shell command as a YAML string, with no ${{ left for GitHub to evaluate."""
    return json.dumps(shlex.join(words).replace("${{", "$''{{"), ensure_ascii=False)
