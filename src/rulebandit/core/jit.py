"""All of the package's Numba machinery. No other module imports numba.

Some of it relies on more than Numba documents, where speed leaves no choice:

- `_nrt=False` turns reference counting off, in the function and in all that it calls;
- `no_cfunc_wrapper` spares compiling a wrapper for C callers;
- a state is a plain struct, which `pinned` copies to memory of its own, and `get_overload` gives a
  function that does not look at its arguments' types;
- `ConfigStack` holds the caller's options, and a callee is compiled once for each set of them;
- cache files are named after a function's `__qualname__`.

So pyproject.toml caps Numba's version, and tests/core/test_jit.py tests each of these.
"""

import ctypes
import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.extending import intrinsic, overload

F = TypeVar("F", bound=Callable[..., Any])

_CONFIG: Any = numba.config
# Sums may be reordered, so that loops vectorise. NaN keeps its meaning: it marks a missing value.
_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_OPTIONS["no_cfunc_wrapper"] = True
_CALLED: Any = {**_OPTIONS, "forceinline": False}  # or it is inherited from the caller
_INLINED: Any = {**_OPTIONS, "forceinline": True}


def kernel(fn: F) -> F:
    """Let compiled code call the small helper `fn`, which stays an ordinary Python function."""
    _implement(fn, lambda *types: fn, _INLINED)
    return fn


def routine(fn: F) -> F:
    """Like `kernel`, for a long function: it is not inlined, so it compiles sooner."""
    _implement(fn, lambda *types: fn, _CALLED)
    return fn


def generic(default: F) -> F:
    """Make `fn(state, ...)` run the state's method of that name, or else its own body."""

    @functools.wraps(default)
    def dispatch(state: Any, *args: Any) -> Any:
        return getattr(type(state), default.__name__, default)(state, *args)

    def pick(state: Any, *args: Any) -> Any:
        return getattr(state.instance_class, default.__name__, default)

    _implement(dispatch, pick, _INLINED)
    return cast(F, dispatch)


def _implement(fn: Any, pick: Callable[..., Any], options: Any) -> None:
    """In compiled code, let `fn` stand for the function that `pick` gives for its arguments' types.

    It checks indices if its caller does, an option that Numba itself does not pass on.
    """

    def register(checked: bool) -> None:
        @overload(fn, strict=False, jit_options=options | {"boundscheck": checked})
        def implementation(*args: Any, **named: Any) -> Any:
            caller = ConfigStack.top_or_none()
            return pick(*args) if bool(caller and caller.boundscheck) == checked else None

    register(checked=False)
    register(checked=True)


def compiled(fn: F, *example: object) -> F:
    """Return `fn` compiled for arguments typed like `example`. Keep the result.

    It releases the GIL, and runs without reference counting: it may not allocate arrays.
    If `fn` or a state's class is a user's own, it checks every index, and is never cached.
    """
    if _CONFIG.DISABLE_JIT:
        return fn
    return cast(F, _specialise(fn, tuple(map(numba.typeof, example)), nogil=True))


def pinned(fn: Callable[..., Any], state: Any, *example: object) -> Callable[..., Any]:
    """Like `compiled`, for a call of a microsecond that is passed the same state again and again.

    Unpacking a state's arrays costs more than such a call, so it is done once and kept in memory:
    `fn(kind, address, ...)` starts with `unpinned(kind, address)`, and the result is called as
    `(state, ...)`. It keeps the GIL. It refuses a state of another type, but does not check the
    types of the other arguments, so the caller must.
    """
    if _CONFIG.DISABLE_JIT:
        return lambda state, *args: fn(state, 0, *args)
    kind, machine = numba.typeof(state), cpu_target.target_context
    size = machine.get_abi_sizeof(machine.get_value_type(kind))
    signature = types.TypeRef(kind), types.intp, *map(numba.typeof, example)
    run = _specialise(fn, signature, nogil=False).get_overload(signature)
    store = _specialise(_pin, (kind, types.intp), nogil=False)  # this one does check types
    cls = type(state)

    def pin(state: Any) -> tuple[Any, int, object]:
        memory = ctypes.create_string_buffer(size)
        try:
            if type(state) is not cls:  # which Numba knows by name only
                raise TypeError(f"it is a {type(state).__name__}")
            store(state, address := ctypes.addressof(memory))
        except TypeError as error:
            raise TypeError(f"the types in a {cls.__name__} may not change") from error
        # A second reference to an array stops `ndarray.resize` from moving its data.
        return state, address, (memory, *_fields(state))

    latest = pin(state)

    def call(state: Any, *args: Any) -> Any:
        nonlocal latest
        held = latest  # keeps all that the address leads to alive, whatever other threads pin
        if state is not held[0]:
            latest = held = pin(state)
        return run(None, held[1], *args)

    return call


def _fields(state: Any) -> list[Any]:
    fields = [*state]
    for field in fields:  # which grows meanwhile
        if isinstance(field, tuple):
            fields += field
    return fields


def _pin(state: Any, address: int) -> None:
    _store(state, address)  # type: ignore[call-arg]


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


# The state that `pinned` keeps at an address. With the JIT off, `kind` is the state itself.
unpinned: Any = (lambda kind, address: kind) if _CONFIG.DISABLE_JIT else _load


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

    event.register("numba:compile", Listener())


@functools.cache
def _specialise(fn: Any, signature: tuple[Any, ...], nogil: bool) -> Any:
    # Numba's cache notices edits to one file only, and shares one index among all signatures.
    # It names its files after __qualname__, so a clone gets an index per signature and source.
    modules = {fn.__module__, *(cls.__module__ for kind in signature for cls in _classes(kind))}
    ours = all(module.startswith("rulebandit.") for module in modules)
    stem = f"{fn.__name__}_{_digest(repr((signature, nogil, _CONFIG.BOUNDSCHECK)).encode())}"
    clone = FunctionType(fn.__code__, fn.__globals__, closure=fn.__closure__)
    clone.__qualname__ = f"{stem}_{_SOURCES}"
    options = {**_OPTIONS, "nogil": nogil, "boundscheck": not ours, "_nrt": False}
    try:
        dispatcher: Any = numba.njit(cache=ours, **options)(clone)
    except RuntimeError:  # nowhere writable to keep a cache
        dispatcher = numba.njit(**options)(clone)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    if dispatcher.stats.cache_path and dispatcher.stats.cache_misses:
        edited = _hash_sources() != _SOURCES  # since the import, so the name may not fit the code
        for path in Path(dispatcher.stats.cache_path).glob(f"*.{stem}_*.nb[ic]"):
            if edited or clone.__qualname__ not in path.name:
                path.unlink(missing_ok=True)
    return dispatcher


def _classes(kind: Any) -> Iterator[type]:
    kind = kind.instance_type if isinstance(kind, types.TypeRef) else kind
    if isinstance(kind, types.BaseNamedTuple):
        yield cast(Any, kind).instance_class
    if isinstance(kind, types.BaseTuple):
        for field in cast(Any, kind):
            yield from _classes(field)


def _hash_sources() -> str:
    """A digest of the whole package, from any file of which compiled code may take a part."""
    package = Path(__file__).parents[1]
    paths = sorted(path for path in package.rglob("*.py") if path.is_file())
    return _digest(b"\0".join(path.read_bytes() for path in paths))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


_SOURCES = _hash_sources()
