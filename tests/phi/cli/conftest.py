import shlex
from typing import NamedTuple

import pytest

from phi.cli import main


class Done(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. Any error that would be a traceback gets through."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        with pytest.raises(SystemExit) as exit_:
            main(shlex.split(line))
        done = Done(exit_.value.code, *capsys.readouterr())
        assert done.code == code, done
        return done

    return run
