"""Each schedule passes its own validator, and its command runs in a bare environment."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import epochal
from epochal.workflows.schedules import schedule

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these schedulers are for Unix")

AWKWARD = "-a b'c\"d $HOME ${{ x }} %h \\% \\\\ `x`; #é: <<"
SWEEP = "replicates = 1\ngenerations = 5\n[grid]\nN = 2\nK = 2\nq = 0.01\nM = 10\n"
BIN = Path(sys.executable).parent


def validate(program, *arguments, **options):
    if not shutil.which(program) or sys.platform != "linux":  # macOS has no `crontab -n`
        if os.environ.get("CI"):
            pytest.fail(f"{program} is missing")
        pytest.skip(f"needs {program}; see .ci/install-validators")
    return subprocess.run([program, *arguments], capture_output=True, text=True, **options)


def assert_valid(program, *arguments, **options):
    result = validate(program, *arguments, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout


@pytest.fixture
def written(tmp_path, monkeypatch, main):
    """Prints a schedule to a file, for a folder whose name needs every kind of quoting."""
    (tmp_path / AWKWARD).mkdir()
    (tmp_path / AWKWARD / "tiny.toml").write_text(SWEEP)
    monkeypatch.chdir(tmp_path)

    def write(kind, name):
        words = ["schedule", kind, f"./{AWKWARD}", "-o", "my out", "--at", "4:05"]
        (tmp_path / name).write_text(main(*words, check=True).stdout, encoding="utf-8")
        return tmp_path / name

    return write


def assert_regenerates(words, tmp_path, *, cwd="/", path="/usr/bin:/bin"):
    bare = {"PATH": path, "HOME": str(tmp_path)}
    result = subprocess.run(words, env=bare, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    assert result.returncode == 0, result
    manifest = json.loads((tmp_path / "my out/manifest.json").read_text())
    assert manifest["entries"]["tiny"]["runs_simulated"] == 1
    return result


def cron_command(file):
    *time, command = file.read_text().splitlines()[-1].split(" ", 5)
    assert time == ["5", "4", "*", "*", "*"]
    return command


@pytest.mark.slow
def test_cron(written, tmp_path):
    file = written("cron", "crontab")
    command = cron_command(file)
    # As crontab(5) says, a bare % would end the command, and \% becomes %.
    assert not re.search(r"(?<!\\)%|\\\\", command)
    result = assert_regenerates(["/bin/sh", "-c", command.replace("\\%", "%")], tmp_path)
    assert re.fullmatch(rb"(Compiling .*\n)?", result.stdout + result.stderr)  # so no daily mail
    assert validate("crontab", "-n", file).returncode == 0
    file.write_text(file.read_text().replace("5 4 *", "5 44 *"))
    assert validate("crontab", "-n", file).returncode == 1


@pytest.mark.slow
def test_scrontab(written, tmp_path):
    """scrontab has no check without a controller. Its lines are a crontab's, with a literal %."""
    file = written("scrontab", "scrontab")
    assert_regenerates(["/bin/sh", "-c", cron_command(file)], tmp_path)
    assert validate("crontab", "-n", file).returncode == 0


@pytest.mark.slow
def test_systemd(written, tmp_path):
    units = [written(f"systemd-{kind}", f"epochal.{kind}") for kind in ("service", "timer")]
    assert "OnCalendar=*-*-* 04:05:00" in units[1].read_text()
    assert_valid("systemd-analyze", "verify", *units)
    # Its debug output has the command as systemd parsed it, with $ still to be expanded.
    debug = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    dump = validate("systemd-analyze", "verify", units[0], env=debug).stdout
    parsed = shlex.split(re.search("Command Line: (.*)", dump)[1])
    words = [re.sub(r"\\([$`])", r"\1", word) for word in parsed]
    assert not any("$" in word.replace("$$", "") for word in words)
    assert_regenerates([word.replace("$$", "$") for word in words], tmp_path)


@pytest.mark.slow
def test_github(written, tmp_path):
    file = written("github", "regenerate.yml")
    steps = yaml.safe_load(file.read_text())["jobs"]["regenerate"]["steps"]
    (command,) = (step["run"] for step in steps if step.get("name") == "Regenerate")
    assert "${{" not in command
    assert_regenerates(["/bin/bash", "-ec", command], tmp_path, cwd=tmp_path, path=str(BIN))
    assert_valid("actionlint", file)
    file.write_text(schedule("github", "sweeps", "s3://lab/results"))
    assert "cache" not in file.read_text() and "secrets.AWS_ACCESS_KEY_ID" in file.read_text()
    assert "AWS_ENDPOINT_URL: ${{ secrets.AWS_ENDPOINT_URL }}" in file.read_text()
    assert_valid("actionlint", file)


def test_the_projects_own_workflows():
    workflows = sorted((Path(__file__).parents[2] / ".github/workflows").glob("*.yml"))
    assert workflows
    assert_valid("actionlint", *workflows)


def test_the_long_tests_get_a_whole_clone():
    """One of them installs the package from it."""
    file = Path(__file__).parents[2] / ".github/workflows/scheduled.yml"
    checkout, *_ = yaml.safe_load(file.read_text())["jobs"]["long-tests"]["steps"]
    assert checkout.get("with") == {"fetch-depth": 0}


def test_users_get_the_versions_of_actions_that_the_project_runs():
    own = "".join(p.read_text() for p in (Path(__file__).parents[2] / ".github").rglob("*.yml"))
    theirs = re.findall(r"uses: (\S+)", schedule("github", "sweeps", "results"))
    assert theirs and set(theirs) <= set(re.findall(r"uses: (\S+)", own))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("launchd", "a", "b"), {}, "Allowed: cron"),
        (("cron", "a", "b"), {"at": "25:00"}, "time of day"),
        (("cron", "a\n* * * * * b", "b"), {}, "control character"),
        (("cron", "a" * 1000, "b"), {}, "shorter paths"),
        (("github", "/home/me/sweeps", "b"), {}, "within the repository"),
        (("github", "a", "b*"), {}, "plainer name"),
        (("github", "a", "."), {}, "plainer name"),
    ],
)
def test_what_a_schedule_cannot_hold_is_refused(arguments, options, message):
    with pytest.raises(epochal.InputError, match=message):
        schedule(*arguments, **options)
