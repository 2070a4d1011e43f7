import shlex
import sys

import pytest
from click.testing import CliRunner

from fpcore.cli import main

EXAMPLE = "A,B,E,C\nA,B,C\nA,D\nA,B\nA,E\n"
COMMAND = [sys.executable, "-m", "fpcore"]
LINES = "--table lines --basket basket --item item"


@pytest.fixture
def fpcore(tmp_path, monkeypatch):
    (tmp_path / "example.txt").write_text(EXAMPLE)
    monkeypatch.chdir(tmp_path)

    def run(arguments, code=0, **options):
        result = CliRunner().invoke(main, shlex.split(arguments), catch_exceptions=False, **options)
        assert result.exit_code in (code if isinstance(code, tuple) else [code]), result.output
        return result

    return run
