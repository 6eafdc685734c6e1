"""What experiments ask of a learner: the methods `act` and `learn`, and nothing else."""

import copy
import inspect
from typing import Any, Protocol, TypeGuard

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.errors import InputError
from rulebandit.core.rng import new_rng
from rulebandit.learners.base import Learner
from rulebandit.worlds.base import CompiledWorld, World

_KINDS = {True: "among candidates", False: "from a list of actions"}


class AnyLearner(Protocol):
    """Experiments also use `end_episode()`, `best(context)` and `policy()` where they exist."""

    def act(self, context: Any, /) -> Any:
        """An action, or a `Decision`. Where a world has them, it is also given `candidates=`."""

    def learn(self, context: Any, action: Any, reward: float, /) -> object: ...


def check_methods(learner: object) -> None:
    if isinstance(learner, type):
        raise InputError(f"{learner.__name__} is a class; make a learner from it first")
    if missing := _missing(learner):
        raise InputError(
            "a learner needs the methods act(context) and learn(context, action, reward), "
            f"and {type(learner).__name__} has no {missing[0]}"
        )


def check_fit(learner: AnyLearner, world: World) -> None:
    """Refuse a learner that cannot choose among what the world offers."""
    name, theirs = type(learner).__name__, world.actions
    if isinstance(learner, Learner):
        ours = learner.actions
        if (ours is CANDIDATES) != (theirs is CANDIDATES):
            has, needs = (_KINDS[actions is CANDIDATES] for actions in (ours, theirs))
            raise InputError(f"this {name} chooses {has}; the world needs one that chooses {needs}")
        if ours != theirs and (len(ours) != len(theirs) or any(a not in theirs for a in ours)):
            raise InputError(f"the learner's actions are {ours}, but the world's are {theirs}")
    takes_candidates = offers(learner, "act", 1, "candidates")
    if theirs is CANDIDATES and not takes_candidates:
        raise InputError(
            f"the world has candidates, and {name} has no act(context, candidates=...)"
        )
    if theirs is not CANDIDATES and takes_candidates and not offers(learner, "act", 1):
        raise InputError(f"{name}.act needs candidates, and the world has a list of actions")


def offers(learner: object, method: str, arguments: int, *named: str) -> bool:
    """Has it this optional method? A user's own object may mean something else by the name."""
    try:
        inspect.signature(getattr(learner, method)).bind(
            *[None] * arguments, **dict.fromkeys(named)
        )
    except (AttributeError, TypeError, ValueError):
        return False
    return True


def compiles(learner: object) -> TypeGuard[Learner]:
    """May compiled code run its state directly? Not if that would skip a user's own methods."""
    return isinstance(learner, Learner) and all(
        getattr(getattr(learner, method), "__module__", "").startswith("rulebandit.")
        for method in ("act", "learn", "end_episode")
    )


def runs_compiled(learner: object, world: World) -> bool:
    """Candidates go by single calls, since the learner codes each set as it comes."""
    return (
        compiles(learner) and isinstance(world, CompiledWorld) and world.actions is not CANDIDATES
    )


def new_learner(make: Any, actions: Any, seed: int) -> AnyLearner:
    """A learner for one run: `make(actions, seed=seed)`, or a copy if `make` is a learner."""
    is_factory = isinstance(make, type) or (callable(make) and _missing(make))
    learner: AnyLearner = _called(make, actions, seed) if is_factory else _copied(make, seed)
    check_methods(learner)
    return learner


def _copied(original: Any, seed: int) -> Any:
    check_methods(original)
    try:
        learner = copy.deepcopy(original)
    except (TypeError, copy.Error) as error:
        raise InputError(
            f"each run needs a copy of the {type(original).__name__} ({error}); give its class"
        ) from error
    if isinstance(learner, Learner):
        learner.rng[:] = new_rng(seed)
    return learner


def _called(make: Any, actions: Any, seed: int) -> Any:
    """Leave out the actions or the seed if `make` has no place for them."""
    try:
        parameters = list(inspect.signature(make).parameters.values())
    except ValueError:  # it is written in C, or is given a wrong setting, which the call names
        return make(actions, seed=seed)
    takes_seed = any(p.name == "seed" or p.kind == p.VAR_KEYWORD for p in parameters)
    named = {"seed": seed} if takes_seed else {}
    takes_actions = parameters and _is_for_actions(parameters[0])
    return make(actions, **named) if takes_actions else make(**named)


def _is_for_actions(first: inspect.Parameter) -> bool:
    """One with a default and another name is a setting, such as `epsilon=0.1`."""
    if first.name == "seed" or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    return first.name == "actions" or first.default is first.empty or first.default is None


def _missing(learner: object) -> list[str]:
    return [name for name in ("act", "learn") if not callable(getattr(learner, name, None))]
