"""All of the package's Numba machinery. No other module imports numba."""

import ctypes
import functools
import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_CONFIG: Any = numba.config
_ROOT = Path(__file__).parents[2]
# Sums may be reordered, so that loops vectorise. NaN keeps its meaning: it marks a missing value.
_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_CALLED: Any = {**_OPTIONS, "forceinline": False}  # or it is inherited from the caller
_INLINED: Any = {**_OPTIONS, "forceinline": True}


def kernel(fn: F) -> F:
    """Let compiled code call the small helper `fn`, which stays an ordinary Python function."""
    return register_jitable(**_INLINED)(fn)


def routine(fn: F) -> F:
    """Like `kernel`, for a long function: it is not inlined, so it compiles sooner."""
    return register_jitable(**_CALLED)(fn)


def generic(default: F) -> F:
    """Make `fn(state, ...)` run the state's method of that name, or else its own body."""

    @functools.wraps(default)
    def dispatch(state: Any, *args: Any) -> Any:
        return getattr(type(state), default.__name__, default)(state, *args)

    @overload(dispatch, strict=False, jit_options=_INLINED)
    def pick(state: Any, *args: Any) -> Any:
        return getattr(state.instance_class, default.__name__, default)

    return cast(F, dispatch)


def compiled(fn: F, *example: object) -> F:
    """Return `fn` compiled for arguments typed like `example`. Keep the result.

    It releases the GIL, and runs without reference counting: it may not allocate arrays.
    """
    if _CONFIG.DISABLE_JIT:
        return fn
    return cast(F, _specialise(fn, tuple(map(numba.typeof, example)), nogil=True))


def pinned(fn: Callable[..., Any], state: Any, *example: object) -> Callable[..., Any]:
    """Like `compiled`, for a call of a microsecond that is passed the same state again and again.

    Unpacking a state's arrays costs more than such a call, so it is done once and kept in memory:
    `fn(kind, address, ...)` starts with `unpinned(kind, address)`, and the result is called as
    `(state, ...)`. It keeps the GIL and does not check its arguments' types, so the caller must.
    """
    if _CONFIG.DISABLE_JIT:
        return lambda state, *args: fn(state, 0, *args)
    kind, machine = numba.typeof(state), cpu_target.target_context
    memory = ctypes.create_string_buffer(machine.get_abi_sizeof(machine.get_value_type(kind)) + 16)
    signature = types.TypeRef(kind), types.intp, *map(numba.typeof, example)
    run = _specialise(fn, signature, nogil=False).get_overload(signature)
    pin, address, held = (
        _specialise(_pin, (kind, types.intp), nogil=False),
        ctypes.addressof(memory),
        (None, memory),
    )

    def call(state: Any, *args: Any) -> Any:
        nonlocal held
        if state is not held[0]:
            pin(state, address)
            held = state, memory  # the pinned addresses are good only while both are alive
        return run(None, address, *args)

    return call


def unpinned(kind: Any, address: int) -> Any:
    """The state that `pinned` keeps at an address. With the JIT off, `kind` is the state itself."""
    return kind


def _pin(state: Any, address: int) -> None:
    _store(state, address)  # type: ignore[call-arg]


@overload(unpinned, strict=False, jit_options=_INLINED)
def _unpinned(kind: Any, address: Any) -> Any:
    return lambda kind, address: _load(kind, address)  # type: ignore[call-arg]


@intrinsic
def _store(typing: Any, state: Any, address: Any) -> Any:
    def write(machine: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[0], builder.inttoptr(args[1], args[0].type.as_pointer()), align=8)

    return types.void(state, address), write


@intrinsic
def _load(typing: Any, kind: Any, address: Any) -> Any:
    def read(machine: Any, builder: Any, signature: Any, args: Any) -> Any:
        layout = machine.get_value_type(kind.instance_type)
        return builder.load(builder.inttoptr(args[1], layout.as_pointer()), typ=layout, align=8)

    return kind.instance_type(kind, address), read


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
def _specialise(fn: Any, signature: tuple[Any, ...], nogil: bool) -> Any:
    # Numba's cache notices edits to one file only, and shares one index among all signatures.
    # It names its files after __qualname__, so a clone gets an index per signature and source.
    modules = {fn.__module__, *(cls.__module__ for kind in signature for cls in _classes(kind))}
    ours = all(module.startswith("rulebandit.") for module in modules)
    stem = f"{fn.__name__}_{_digest(repr((signature, nogil, _CONFIG.BOUNDSCHECK)))}"
    clone = FunctionType(fn.__code__, fn.__globals__, closure=fn.__closure__)
    clone.__qualname__ = f"{stem}_{_digest(_sources(modules)) if ours else ''}"
    options = {**_OPTIONS, "nogil": nogil, "_nrt": False, "no_cfunc_wrapper": True}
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
    kind = kind.instance_type if isinstance(kind, types.TypeRef) else kind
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
