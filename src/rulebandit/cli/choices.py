"""The learner and the world that the words of a command line stand for."""

import ast
import inspect
import re
from functools import partial
from pathlib import Path
from typing import Any

from rulebandit import worlds
from rulebandit.cli.own_code import OWN, defined
from rulebandit.cli.table_worlds import Columns, table_world
from rulebandit.core.errors import InputError, unknown, whole
from rulebandit.experiments.learners import offers
from rulebandit.experiments.sweeps import Case, Make
from rulebandit.learners import registry
from rulebandit.worlds import catalog
from rulebandit.worlds.base import MAX_STEPS

_FORMULA = re.compile(r"(?i)\bi[0-9]+\b| (and|or|xor) ")


def learner_from(text: str) -> Make:
    """A learner's name or FILE.py:NAME, with any parameters in brackets: `iekdnf(k=3, z=2)`."""
    name, bracket, rest = text.strip().partition("(")
    if name.endswith(".py"):
        raise InputError(f"name the learner in that file too: {name}:NAME")
    own = OWN.fullmatch(name)
    make: Make = defined(*own.groups()) if own else registry.named(name.strip())
    if not bracket:
        return make
    try:
        call = ast.parse(f"f({rest}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
            raise ValueError(text)
        given = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(f"cannot read {text[:80]!r}; write {name}(name=value, ...)") from None
    known = [p for p in inspect.signature(make).parameters if p not in ("actions", "seed")]
    for parameter in (parameter for parameter in given if parameter not in known and not own):
        raise unknown(f"{name} parameter", parameter, known)
    return partial(make, **given)


def check_fit(name: str, make: Make, world: worlds.World, needs_rules: bool) -> None:
    """Refuse, before any run, a learner that cannot do what is asked of it."""
    try:
        example = Case({}, make, world, 1).example()
    except InputError as error:
        wide = isinstance(world, worlds.Puzzle) and "actions" in str(error)
        cure = "; crbp, cascade and table take more" if wide else ""
        raise InputError(f"--learner {name}: {error}{cure}") from None
    if needs_rules and not offers(example, "policy", 0):
        raise no_rules(name)


def no_rules(name: str) -> InputError:
    return InputError(
        f"--policy saves the first learner's rules, and {name} has none: "
        "that takes a method policy() which returns a Policy or a Scorecard"
    )


def world_from(
    text: str, columns: Columns, bits: int | None, chances: str | None, switch_at: int | None
) -> worlds.World:
    """A table, FILE.py:NAME, a formula, or a name from the catalogue."""
    if text.endswith(".py"):
        raise InputError(f"name the world in that file too: {text}:NAME")
    own = OWN.fullmatch(text)
    is_file = Path(text).suffix and not own and not text.startswith("gym:")
    is_table = is_file or columns.label is not None or columns.decision is not None
    if not is_table and any(columns):
        raise InputError("--reward, --action, --context and --ignore go with a table's file")
    is_formula = not own and not is_table and _FORMULA.search(text)
    if not is_formula and (bits is not None or chances is not None):
        raise InputError("--bits and --chances go with a formula, such as 'i0 and not i3'")
    world: worlds.World
    if is_table:
        world = table_world(text, columns)
    elif own:
        if not isinstance(world := defined(*own.groups()), worlds.World):
            raise InputError(f"{text} is not a world; make one with rulebandit.worlds.Function")
    elif is_formula:
        try:
            paid = [float(p) for p in ("1,0,0,1" if chances is None else chances).split(",")]
        except ValueError:
            raise InputError("--chances takes four numbers, such as 0.9,0.6,0.5,0.8") from None
        world = worlds.Expression(text, bits, paid)
    else:
        world = catalog.named(text)
    if switch_at is None:
        return world
    at = whole("--switch-at", switch_at, 1, world.run_length(MAX_STEPS // 2))
    return worlds.Switching(world, at)  # type: ignore[arg-type]


def _value(node: ast.expr) -> Any:
    """A literal, a learner for a wrapper to hold, or a bare word, which is text."""
    if isinstance(node, ast.Call) or getattr(node, "id", "").lower() in registry.LEARNERS:
        return learner_from(ast.unparse(node))
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    return ast.literal_eval(node)
