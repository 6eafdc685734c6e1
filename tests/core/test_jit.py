"""The compile cache never gives stale code, and old or foreign classes cannot break it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from rulebandit.core import jit

SOURCES = {
    "__init__.py": "",
    "helper.py": """
from rulebandit.core.jit import kernel
@kernel
def answer(): return 1
""",
    "state.py": """
from typing import NamedTuple
from rulebandit.helper import answer
class Old(NamedTuple):
    n: int
    def value(self): return self.n + answer()
State = Old
""",
    "loop.py": """
from rulebandit.core.jit import generic
@generic
def value(state): return 0
def run(state): return value(state)
""",
}
SCRIPT = """
from rulebandit.core.jit import compiled
from rulebandit.loop import run
from {module} import State
fast = compiled(run, State(10))
print(fast(State(10)), "read" if fast.stats.cache_hits else "compiled")
"""


def test_the_cache_follows_edits_and_renames_and_keeps_out_foreign_classes(tmp_path):
    package = tmp_path / "rulebandit"
    (package / "core").mkdir(parents=True)
    shutil.copy(jit.__file__, package / "core")
    for name, source in SOURCES.items():
        (package / name).write_text(source)

    def run(module="rulebandit.state"):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")}
        environment |= {"PYTHONPATH": str(tmp_path), "PYTHONPYCACHEPREFIX": ""}
        for stale in package.glob("__pycache__/*.pyc"):  # Python misses edits within a second
            stale.unlink()
        command = [sys.executable, "-c", SCRIPT.format(module=module)]
        return subprocess.check_output(command, env=environment, text=True).strip()

    def edit(path: Path, old, new):
        path.write_text(path.read_text().replace(old, new))

    assert run() == "11 compiled"

    edit(package / "helper.py", "return 1", "return 2")  # a callee in another file
    assert run() == "12 compiled"
    assert len(list(package.glob("__pycache__/*.nbi"))) == 1

    edit(package / "state.py", "Old", "New")  # an upgrade that renames a state class
    assert run() == "12 compiled"

    (tmp_path / "theirs.py").write_text(SOURCES["state.py"].replace("self.n +", "self.n -"))
    assert run("theirs") == "8 compiled"
    (tmp_path / "theirs.py").unlink()
    assert run() == "12 read"
