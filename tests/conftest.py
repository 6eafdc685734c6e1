import sys
import warnings

import pytest

from rulebandit.cli.main import main


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder; gives its status, output and errors."""
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)  # put back afterwards
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rulebandit.core.jit.on_first_compile", lambda tell: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["rulebandit", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run
