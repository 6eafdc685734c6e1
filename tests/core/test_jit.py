"""What `core.jit` promises, and each thing that it assumes of Numba."""

import ctypes
import gc
import os
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError

from rulebandit.core import jit
from rulebandit.core.jit import compiled, generic, kernel, pinned, routine, unpinned

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

PACKED = np.dtype([("flag", "?"), ("mean", "f8"), ("pair", "i2", 2)])
ALIGNED = np.dtype(PACKED.descr, align=True)


class Part(NamedTuple):
    flag: bool
    cells: np.ndarray
    small: np.float32


class Mixed(NamedTuple):
    """Fields of every kind that states have, in an order that needs padding."""

    flag: bool
    count: int
    parts: tuple[Part, Part]
    packed: np.ndarray
    aligned: np.ndarray
    record: np.void
    byte: np.uint8

    def report(self, out):
        first, second = self.parts
        out[0], out[1], out[2], out[3] = self.flag, self.count, self.byte, self.record["mean"]
        out[4], out[5], out[6] = first.cells[1, 2], second.small, second.flag
        out[7], out[8] = self.packed[1]["pair"][1], self.aligned[1]["mean"]
        first.cells[0, 0] += 1
        self.packed[1]["mean"] += 1
        self.aligned[1]["pair"][0] += 1
        return self.count


@generic
def report(state, out):
    raise NotImplementedError


def report_once(kind, address, out):
    return report(unpinned(kind, address), out)


def mixed(n):
    rows = [(0, n, (0, 0)), (1, n + 1, (0, n + 2))]
    packed, aligned = np.array(rows, PACKED), np.array(rows, ALIGNED)
    parts = tuple(Part(j == 1, np.full((2, 3), n + 3.0), np.float32(n + j / 2)) for j in range(2))
    return Mixed(n % 2 == 1, n, parts, packed, aligned, aligned[0], np.uint8(n + 4))


OUT = np.empty(9)


@pytest.fixture
def call():
    return pinned(report_once, mixed(0), OUT)


def test_a_pinned_state_is_read_and_written_as_python_would(call):
    for n in (1, 2, 70):
        ours, theirs, out = mixed(n), mixed(n), np.empty(9)
        for _ in range(2):
            assert call(ours, OUT) == theirs.report(out) == n
            assert OUT.tolist() == out.tolist()
        assert ours.parts[0].cells[0, 0] == n + 5
        assert (ours.packed == theirs.packed).all()
        assert (ours.aligned == theirs.aligned).all()


def test_pinning_writes_within_the_size_that_numba_gives(monkeypatch):
    buffers, create = [], ctypes.create_string_buffer

    def with_margin(size):
        buffers.append((size, create(b"\xaa" * (size + 256), size + 256)))
        return buffers[-1][1]

    monkeypatch.setattr(ctypes, "create_string_buffer", with_margin)
    pinned(report_once, mixed(5), OUT)
    [(size, memory)] = buffers
    assert memory.raw[size:] == b"\xaa" * 256
    assert 9 in memory.raw[size - 8 : size]  # the last field
    assert ctypes.addressof(create(size)) % 8 == 0


def test_pinned_arrays_stay_alive_and_in_place_until_another_state_comes(call):
    state = mixed(1)
    call(state, OUT)
    with pytest.raises(ValueError, match="cannot resize"):
        state.packed.resize(1000)
    array = weakref.ref(state.packed)
    del state
    gc.collect()
    assert array() is not None
    call(mixed(2), OUT)
    assert array() is None


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "changed",
    [
        lambda s: s._replace(count=1.5),
        lambda s: s._replace(byte=4),
        lambda s: s._replace(record=s.packed[0]),
        lambda s: s._replace(packed=s.aligned),
        lambda s: s._replace(packed=np.zeros(2, PACKED.descr[::-1])),
        lambda s: s._replace(packed=s.packed[None]),
        lambda s: s._replace(packed=s.packed[::-1]),
        lambda s: s._replace(packed=read_only(s.packed)),
        lambda s: s._replace(parts=s.parts[:1]),
        lambda s: s._replace(parts=(s.parts[0]._replace(cells=np.ones((2, 3), "i8")),) * 2),
        lambda s: NamedTuple("Mixed", list(Mixed.__annotations__.items()))(*s),
        tuple,
        lambda s: None,
    ],
)
def test_a_state_of_another_type_is_refused_and_the_last_one_still_works(call, changed):
    call(state := mixed(3), OUT)
    with pytest.raises(TypeError, match="types in a Mixed may not change"):
        call(changed(mixed(4)), OUT)
    assert call(state, OUT) == 3


def test_a_state_pinned_at_any_point_of_another_call_does_not_disturb_it(call):
    """Another thread may run between any two instructions; a tracer does so at every one."""
    other, interruptions = mixed(9), []

    def interrupt(frame, event, argument):
        if frame.f_code is not call.__code__:
            return None
        frame.f_trace_opcodes = True
        interruptions.append(call(other, np.empty(9)))
        return interrupt

    state, tracer = mixed(1), sys.gettrace()
    sys.settrace(interrupt)
    try:
        answer = call(state, OUT)
    finally:
        sys.settrace(tracer)
    assert (answer, set(interruptions)) == (1, {9})


def test_threads_may_share_a_pinned_call(call):
    def work(n):
        state, out = mixed(n), np.empty(9)
        return {call(state, out) for _ in range(2000)}, state.parts[0].cells[0, 0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [({n}, n + 2003) for n in range(4)]


def test_compiled_code_counts_no_references_and_has_no_wrapper_for_c():
    def run(state, out):
        return report(state, out)

    state = mixed(1)
    fast, before = compiled(run, state, OUT), sys.getrefcount(state.packed)
    assert (fast(state, OUT), sys.getrefcount(state.packed)) == (1, before)
    [code] = fast.inspect_llvm().values()
    assert "NRT_" not in code
    assert "cfunc." not in code
    [usual] = numba.njit((numba.float64[:],))(lambda x: x.copy()).inspect_llvm().values()
    assert "NRT_" in usual
    assert "cfunc." in usual


@pytest.mark.parametrize("mark", [kernel, routine, generic])
def test_a_helper_that_allocates_is_refused(mark):
    @mark
    def helper(state):
        return np.zeros(state.count).sum()

    with pytest.raises(NumbaError, match="NRT"):
        compiled(lambda state: helper(state), mixed(1))


@routine
def deepest(cells, i):
    return cells[i]


@kernel
def deeper(cells, i):
    return deepest(cells, i)


@generic
def look(state, i):
    raise NotImplementedError


class Own(NamedTuple):
    cells: np.ndarray

    def look(self, i):
        return deeper(self.cells, i)


@pytest.mark.skipif(numba.config.BOUNDSCHECK is not None, reason="it overrides every option")
def test_a_users_class_has_every_index_checked_and_ours_pay_nothing():
    def once(kind, address, i):
        return look(unpinned(kind, address), i)

    state = Own(np.arange(9.0)[:3])  # a view, so that a read past its end is harmless

    def unchecked():
        return numba.njit(_nrt=False)(lambda state: look(state, 5))(state)

    assert unchecked() == 5
    for fast in (compiled(lambda state, i: look(state, i), state, 0), pinned(once, state, 0)):
        assert fast(state, 2) == 2
        with pytest.raises(IndexError):
            fast(state, 5)
    assert unchecked() == 5


SOURCES = {
    "__init__.py": "",
    "helper/__init__.py": "from .inner import answer",
    "helper/inner.py": """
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
from rulebandit.core.jit import compiled, on_first_compile
from rulebandit.loop import run
from {module} import State
told = []
on_first_compile(lambda: told.append("compiled"))
fast = compiled(run, State(10))
print(fast(State(10)), *told, *["read" for _ in fast.stats.cache_hits])
"""


def test_the_cache_follows_edits_and_renames_and_keeps_out_foreign_classes(tmp_path):
    package = tmp_path / "rulebandit"
    for folder in ("core", "helper"):
        (package / folder).mkdir(parents=True)
    shutil.copy(jit.__file__, package / "core")
    for name, source in SOURCES.items():
        (package / name).write_text(source)

    def run(module="rulebandit.state", first=""):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")}
        environment |= {"PYTHONPATH": str(tmp_path), "PYTHONPYCACHEPREFIX": ""}
        for stale in package.rglob("*.pyc"):  # Python misses edits within a second
            stale.unlink()
        command = [sys.executable, "-c", first + SCRIPT.format(module=module)]
        return subprocess.check_output(command, env=environment, text=True).strip()

    def edit(path: Path, old, new):
        path.write_text(path.read_text().replace(old, new))

    assert run() == "11 compiled"

    edit(package / "helper/inner.py", "return 1", "return 2")  # a callee inside another package
    assert run() == "12 compiled"
    assert len(list(package.glob("__pycache__/*.nbi"))) == 1

    edit(package / "state.py", "Old", "New")  # an upgrade that renames a state class
    assert run() == "12 compiled"

    (tmp_path / "theirs.py").write_text(SOURCES["state.py"].replace("self.n +", "self.n -"))
    assert run("theirs") == "8 compiled"
    (tmp_path / "theirs.py").unlink()
    assert run() == "12 read"

    # An edit while a process runs, which is then undone.
    edit(inner := package / "helper/inner.py", "return 2", "return 3")
    edited = inner.read_text().replace("return 3", "return 4")
    meanwhile = f"import rulebandit.core.jit, pathlib; pathlib.Path({str(inner)!r})"
    assert run(first=f"{meanwhile}.write_text({edited!r})") == "14 compiled"
    edit(inner, "return 4", "return 3")
    assert run() == "13 compiled"
