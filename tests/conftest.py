import re
import sys
import warnings

import pytest

from rulebandit.cli.main import main

PAPERS = re.compile(r"tests/(learners|experiments)/test_|test_simulating|learners/classic/")
RULE_BANDIT = re.compile(r"\[rulebandit-|rule_bandits")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the papers' learners in one worker, so that they compile once, while another worker
    compiles RuleBandit."""
    items.sort(key=lambda item: item.nodeid.startswith("tests/cli"))  # these need both kinds
    for item in items:
        if PAPERS.search(item.nodeid) and not RULE_BANDIT.search(item.nodeid):
            item.add_marker(pytest.mark.xdist_group("papers"))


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
