"""All of the package's Numba machinery. No other module imports numba."""

import functools
import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_CONFIG: Any = numba.config
_ROOT = Path(__file__).parents[2]
# Sums may be reordered, so that loops vectorise. NaN keeps its meaning: it marks a missing value.
_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_INLINED: Any = {**_OPTIONS, "forceinline": True}


def kernel(fn: F) -> F:
    """Let compiled code call the small helper `fn`, which stays an ordinary Python function."""
    return cast(F, register_jitable(**_INLINED)(fn))


def routine(fn: F) -> F:
    """Like `kernel`, for a long function: it is not inlined, so it compiles sooner."""
    return cast(F, register_jitable(**_OPTIONS)(fn))


def generic(default: F) -> F:
    """Make `fn(state, ...)` run the state's method of that name, or else its own body."""

    @functools.wraps(default)
    def dispatch(state: Any, *args: Any) -> Any:
        return getattr(type(state), default.__name__, default)(state, *args)

    @overload(dispatch, strict=False, jit_options=_INLINED)
    def pick(state: Any, *args: Any) -> Any:
        return getattr(state.instance_class, default.__name__, default)

    return cast(F, dispatch)


def compiled(fn: F, *example: object, allocates: bool = False, brief: bool = False) -> F:
    """Return `fn` compiled for arguments typed like `example`. Keep the result.

    Unless it `allocates` arrays, it runs without reference counting. A `brief` function takes
    microseconds: it keeps the GIL and does not check its arguments' types, so the caller must.
    """
    if _CONFIG.DISABLE_JIT:
        return fn
    signature = tuple(map(numba.typeof, example))
    dispatcher = _specialise(fn, signature, allocates, brief)
    return cast(F, dispatcher.get_overload(signature) if brief else dispatcher)


def entry(fn: F) -> F:
    """Compile `fn` when Python first calls it. Every call must pass the same types."""
    ready: list[F] = []

    @functools.wraps(fn)
    def call(*args: Any) -> Any:
        if not ready:
            ready.append(compiled(fn, *args))
        return ready[0](*args)

    return cast(F, call)


def on_first_compile(tell: Callable[[], None]) -> None:
    """Call `tell` once, when something first has to be compiled rather than read from the cache."""
    once = functools.cache(tell)

    class Listener(event.Listener):
        def on_start(self, event: object) -> None:
            once()

        def on_end(self, event: object) -> None:
            pass

    event.register("numba:run_pass", Listener())


@functools.cache
def _specialise(fn: Any, signature: tuple[Any, ...], allocates: bool, brief: bool) -> Any:
    # Numba's cache notices edits to one file only, and shares one index among all signatures.
    # It names its files after __qualname__, so a clone gets an index per signature and source.
    modules = {fn.__module__, *(cls.__module__ for kind in signature for cls in _classes(kind))}
    ours = all(module.startswith("rulebandit.") for module in modules)
    stem = f"{fn.__name__}_{_digest(repr((signature, allocates, brief, _CONFIG.BOUNDSCHECK)))}"
    clone = FunctionType(fn.__code__, fn.__globals__, closure=fn.__closure__)
    clone.__qualname__ = f"{stem}_{_digest(_sources(modules)) if ours else ''}"
    options = {**_OPTIONS, "nogil": not brief, "_nrt": allocates, "no_cfunc_wrapper": True}
    try:
        dispatcher: Any = numba.njit(cache=ours, **options)(clone)
    except RuntimeError:  # nowhere writable to keep a cache
        dispatcher = numba.njit(**options)(clone)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    if dispatcher.stats.cache_path and dispatcher.stats.cache_misses:
        for path in Path(dispatcher.stats.cache_path).glob(f"*.{stem}_*.nb[ic]"):
            if clone.__qualname__ not in path.name:
                path.unlink(missing_ok=True)
    return dispatcher


def _classes(kind: Any) -> Iterator[type]:
    if isinstance(kind, types.BaseNamedTuple):
        yield cast(Any, kind).instance_class
    if isinstance(kind, types.BaseTuple):
        for field in cast(Any, kind):
            yield from _classes(field)


def _sources(modules: set[str]) -> str:
    """The text of our `modules` and of all that they import from the package."""
    texts: dict[str, str] = {}
    pending = set(modules)
    while pending:
        module = pending.pop()
        path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
        texts[module] = path.read_text("utf-8") if path.is_file() else ""
        for parent, names in re.findall(r"^from (rulebandit\S*) import (.*)", texts[module], re.M):
            pending |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))}
        pending -= texts.keys()
    return "".join(texts[module] for module in sorted(texts))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
