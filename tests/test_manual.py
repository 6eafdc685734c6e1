"""The Python in the README, the docs and the examples runs as written."""

import re
import runpy
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)


def named(paths):
    return [pytest.param(path, id=path.name) for path in paths]


@pytest.mark.parametrize("page", named(p for p in PAGES if BLOCK.search(p.read_text("utf-8"))))
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("__main__")  # as in a script, whose classes can be pickled
    monkeypatch.setitem(sys.modules, "__main__", script)
    blank = set(names := vars(script))
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that errors give the page's line
        exec(compile(padding + block[1], page, "exec"), names)
    assert set(names) > blank | {"__builtins__"}


@pytest.mark.parametrize("script", named(sorted(ROOT.glob("examples/*.py"))))
def test_an_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.strip()


@pytest.mark.parametrize("page", named(PAGES))
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([\w./-]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
