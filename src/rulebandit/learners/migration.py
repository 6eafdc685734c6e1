"""Opens saved learners of format 1, by turning their content into the parts of format 2.

Format 1 held each object of release 0.1 as {"class": NAME, "fields": {...}}, so the names here are
that release's. This only moves data: the learners then check it as they would any other file.
Policies are still of their first format, and the journal's own file is `live`'s concern.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rulebandit.core.errors import InputError
from rulebandit.core.saving import stored_class
from rulebandit.learners.rulebandit.drift.rise import no_rises
from rulebandit.learners.rulebandit.offers import no_offers
from rulebandit.learners.rulebandit.rebuild import KnownModel, KnownTerm
from rulebandit.learners.rulebandit.storage import written_model
from rulebandit.learners.storage import Stored, add_members, our_base, schema_of
from rulebandit.rules.literals import Literal

Fields = dict[str, Any]


def from_format_1(value: Any, columns: list[Fields] | None = None) -> Stored:
    """A learner inside another was saved without its `columns`."""
    cls, old = stored_class(value["class"]), _plain(value)
    actions = old["actions"]
    stored = Stored(
        evidence={
            "learner": value["class"],
            "seed": None,
            "settings": {},
            "actions": {"bits": actions["width"]} if "width" in actions else actions["_names"],
            "removed": [],
            "columns": list(map(_column, old["schema"]["fields"])) if columns is None else columns,
        },
        model={},
        checkpoint={"version": 1, "rng": old["rng"]},
    )
    ours = our_base(cls)
    if convert := _LEARNERS.get(ours.__name__):
        convert(old, stored)
    if ours.__name__ in ("Cascade", "TemporalDifference"):
        _members(value["fields"]["_members"], ours.__name__ == "Cascade", stored)
        stored["model"]["upkeep due"] = old["state"]["due"]
    known = cls._stored_attributes | ({"search", "tending"} if convert is _rulebandit else set())
    if added := {name: field for name, field in value["fields"].items() if name not in known}:
        stored["model"]["attributes"] = _attributes(added)
    return stored


def _plain(value: Any) -> Any:
    """Objects as dicts of their fields, and tuples as lists."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict) or "keys" in value:
        return value
    if "tuple" in value:
        return _plain(value["tuple"])
    return {name: _plain(field) for name, field in value["fields"].items()}


def _attributes(added: Fields) -> list[Any]:
    """Those that a user's class adds. The state of a learner among them was saved twice."""
    inner = {
        k: v for k, v in added.items() if isinstance(v, dict) and "schema" in v.get("fields", ())
    }
    states = {name: learner["fields"].get("state") for name, learner in inner.items()}
    return [[name, _users(value, states)] for name, value in (inner | added).items()]


def _users(value: Any, states: Fields) -> Any:
    """A user's own values, as `core.saving.flattened` gives them."""
    if isinstance(value, list):
        return [_users(item, states) for item in value]
    if not isinstance(value, dict):
        return value
    if "class" not in value:
        return {key: _users(items, states) for key, items in value.items()}
    for name in (name for name, state in states.items() if _equal(state, value)):
        return {"shared": name}
    if hasattr(stored_class(value["class"]), "_from_stored"):
        return {"class": value["class"], "stored": from_format_1(value)}
    fields = [[name, _users(field, states)] for name, field in value["fields"].items()]
    return {"class": value["class"], "fields": fields}


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    return repr(one) == repr(other) and np.asarray(one).tobytes() == np.asarray(other).tobytes()


def _column(field: Fields) -> Fields:
    return {"name": field["name"], "type": field["kind"], "categories": field["codes"]["keys"]}


def _members(members: list[Any], cascade: bool, stored: Stored) -> None:
    inner = []
    for j, member in enumerate(members):
        bits = reversed(range(j if cascade else 0))
        seen = [{"name": f"action bit {i}", "type": "boolean", "categories": []} for i in bits]
        inner.append(from_format_1(member, seen + stored["evidence"]["columns"]))
    add_members(stored, inner)


def _same_length(*arrays: Any) -> None:
    if len(set(map(len, arrays))) > 1:
        raise InputError("arrays that belong together differ in length")


def _whole(numbers: Any) -> Any:
    """Format 1 kept some counts and indices among floats."""
    if not np.all((np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))):
        raise InputError("a count is not a whole number")
    return numbers.astype(np.int64)


# The papers' learners


def _classic(state: Fields, stored: Stored, settings: Fields, parameters: Fields) -> None:
    inputs, literals = state["inputs"], state["inputs"]["literals"]
    (steps,), recent = literals["steps"].tolist(), literals["recent"]
    if len(recent) != 512:
        raise InputError("its latest rows are cut short")
    contexts = recent[np.arange(max(0, steps - 512), steps) % 512, : literals["columns"]]
    stored["evidence"] |= {"settings": settings, "steps": steps, "rows": {"contexts": contexts}}
    stored["model"] |= parameters | {"salt": literals["salt"]}
    stored["model"]["literals"] = {
        "slot": literals["slots"],
        "low": literals["lows"],
        "high": literals["highs"],
        "negated": literals["negated"].astype(np.int64),
    }
    if "used" in inputs:
        stored["model"] |= {"situation keys": inputs["keys"], "situations used": inputs["used"]}


def _interval_estimation(old: Fields, stored: Stored) -> None:
    state, tallies = old["state"], old["state"]["tallies"]
    (kind,), window = tallies["kind"].tolist(), tallies["cells"].shape[2] - 3
    named = "bernoulli" if "reward_range" in old else ["auto", "normal", "nonparametric"][kind]
    settings = {"z": tallies["z"], "statistics": named, "decay": 1 - tallies["keep"]}
    if kind == 2:
        _same_length(tallies["widths"], range(window + 1))
        settings["window"] = window
    if "least" in state:
        settings |= {"k": state["inputs"]["k"], "min_trials": state["least"]}
        settings["z_test"] = tallies["z_test"]
    counts = {"tallies": tallies["cells"], "kind": tallies["kind"]}
    _classic(state, stored, settings, counts | {"highest reward": tallies["highest"]})


def _larc(old: Fields, stored: Stored) -> None:
    state = old["state"]
    settings = {"alpha": state["alpha"] or None, "beta": state["beta"] or None}
    settings |= {"noise": state["noise"]} | ({"k": old["k"]} if "k" in old else {})
    _classic(state, stored, settings, {"weights": state["weights"], "reward unit": state["unit"]})


def _bprc(old: Fields, stored: Stored) -> None:
    state = old["state"]
    settings = {"hidden": state["actor"]["second"].shape[1], "noise": state["noise"]}
    weights = {"reward unit": state["unit"]}
    for name, rate in (("actor", "rho"), ("critic", "beta")):
        network = state[name]
        settings |= {rate: network["rate"] or None, f"{rate}_hidden": network["hidden_rate"]}
        weights |= {f"{name} first": network["first"], f"{name} second": network["second"]}
    _classic(state, stored, settings, weights)


def _crbp(old: Fields, stored: Stored) -> None:
    state = old["state"]
    names = "stretch", "reward_rate", "punishment_rate", "max_updates", "success_above"
    settings = {name: state[name] for name in names} | {
        "hidden": np.diff(state["starts"])[:-1].tolist(),
        "shortcuts": bool(state["first"].shape[1] > state["starts"][1]),
        "punishment": "away" if state["away"] else "complement",
    }
    _classic(state, stored, settings, {name: state[name] for name in ("first", "later", "biases")})


def _valiant(old: Fields, stored: Stored) -> None:
    state = old["state"]
    settings = {"k": state["inputs"]["k"], "success_above": state["success_above"]}
    _classic(state, stored, settings, {"struck": state["struck"]})


def _table_lookup(old: Fields, stored: Stored) -> None:
    state = old["state"]
    settings = {"success_above": state["success_above"]}
    _classic(state, stored, settings, {"entries": state["entries"]})


def _temporal_difference(old: Fields, stored: Stored) -> None:
    state = old["state"]
    parameters = {
        "values": state["values"],
        "last context": state["last_x"],
        "last situation": state["last"][:1],
        "last action": state["last"][1:],
        "last reward": state["last_reward"],
        "survey due": state["survey_due"],
    }
    _classic(state, stored, {"discount": state["discount"], "rate": state["rate"]}, parameters)


# RuleBandit


def _rulebandit(old: Fields, stored: Stored) -> None:
    state, search, evidence = old["state"], old["search"], stored["evidence"]
    window, (size,) = state["window"], state["window"]["filled"].tolist()
    _same_length(*(column for name, column in window.items() if name != "filled"))
    if not 0 <= size <= len(window["rows"]):
        raise InputError("its window has fewer rows than it counts")
    binned = len(search["bins"])  # the rows at the last search, which also set the next one
    if binned and not search["forgotten"] and binned + max(3, binned // 200) != state["earliest"]:
        raise InputError("its binned rows are cut short")
    evidence |= {
        "settings": {"explore": state["explore"], "window": old["window"]},
        "costs": state["costs"],
        "owed": state["owed"],
        "steps": search["forgotten"] + size,
        "studied": 0,
        "live": True,
        "rows": {
            "contexts": window["rows"][:size, : len(evidence["columns"])],
            "actions": window["actions"][:size],
            "rewards": window["rewards"][:size],
            "steps": search["forgotten"] + np.arange(size),  # too late for the few that were spared
            "weights": np.ones(size),
        },
        "offers": no_offers(len(evidence["columns"]), len(state["costs"]))._asdict(),
    }
    stored["model"] |= _model(state, search["pool"], evidence)
    stored["checkpoint"] |= _checkpoint(state, search, old["tending"], size)


def _model(state: Fields, pool: Fields, evidence: Fields) -> Fields:
    terms, named, count = state["terms"], evidence["actions"], len(state["costs"])
    literals = [Literal(int(s), low, high, bool(n)) for s, low, high, n in terms["spans"].tolist()]
    bases, (root, *weights) = terms["mean"][:count], terms["mean"][count:].tolist()
    details = (pool[name][1:].tolist() for name in ("kinds", "actions", "beliefs"))
    known = [
        KnownTerm(tuple(literals[start:end]), scope, action, weight, inclusion)
        for start, end, weight, scope, action, inclusion in zip(
            terms["ends"][1:-1], terms["ends"][2:], weights, *details, strict=True
        )
    ]
    if isinstance(named, dict):
        named = [tuple(a >> j & 1 for j in range(named["bits"])) for a in range(count)]
    scale, stacking = state["scale"], state["aides"]["blend"]["trust"]
    model = KnownModel(scale["low"], scale["span"], bases + root, stacking, known)
    return written_model(model, schema_of(evidence["columns"]), named)


def _checkpoint(state: Fields, search: Fields, tending: Fields, size: int) -> Fields:
    """Of state version 1."""
    window, scale, terms, pool = state["window"], state["scale"], state["terms"], search["pool"]
    temper, watch = state["temper"], state["watch"]
    statistic, run_length, left = np.split(watch["counts"], 3)
    counts, totals = watch["tally"].T
    steps, means, squares, shares = np.split(temper["sums"], 4)
    return {
        "room": len(window["rows"]),
        "width": window["rows"].shape[1],
        "fits": window["fits"][:size],
        "forecasts": window["forecasts"][:size],
        "greedy": window["leading"][:size],
        "binning": _renamed(search["grid"], edges="marks"),
        "binned_at": search["gridded"],
        "binned_rows": len(search["bins"]),
        "missing": search["splits"]["gaps"],
        "idle_costs": search["splits"]["idleness"],
        "pool": _renamed(pool, terms="literals", scopes="kinds", inclusion="beliefs"),
        "term_variance": search["term_variance"],
        "base_variance": search["base_variance"],
        "search_rng": search["rng"],
        "link": _renamed(
            scale, noise_variance="noise", prior_variance="spread", min_curvature="least_weight"
        )
        | {"low": float(scale["low"])},
        **{name: terms[name] for name in ("mean", "covariance", "tries")},
        "experts": _experts(state["aides"], tending["variances"]),
        "trials": _renamed(tending, woken_at="woken", fitted_at="fitted", reviewed_at="tended"),
        "exploration": _renamed(
            temper, signal_variance="signal", exclusivity="exclusive", min_odds="least"
        )
        | {
            "vigilance": 0.0,
            "has_ceiling": False,
            "affordable_loss": 0.0,
            "moments": {
                "steps": _whole(steps),
                "means": means,
                "squares": squares,
                "totals": shares,
            },
        },
        "monitor": {
            "cusum": _renamed(watch, threshold="alarm")
            | {"statistic": statistic, "run_length": _whole(run_length)},
            "rises": no_rises(len(state["costs"]))._asdict(),
            "probe": {
                "length": _whole(np.where(left == 0, 0, counts.sum() + np.maximum(left, 0))),
                "finished": left < 0,
                "counts": _whole(counts),
                "totals": totals,
            },
        },
        "schedule": _renamed(state, error_budget="patience"),
        "payoff": search["drive"],
    }


def _experts(aides: Fields, variances: Any) -> Fields:
    features, cases, blend = aides["features"], aides["cases"], aides["blend"]
    linear = [_renamed(v, in_view="competing", slope_variance="variance") for v in aides["trends"]]
    if not len(features["slots"]):  # asleep; today even then there is the constant feature
        variances, shape = np.zeros(1), (len(linear[0]["mean"]), 1, 1)
        for view in linear:
            view["covariance"] = np.ones(shape, np.float32)
            view["mean"] = np.zeros(shape[:2], np.float32)
    steps, actions, y = cases["records"].T
    (saving, variance), (filled, _) = np.split(blend["savings"], 2), np.split(cases["counts"], 2)
    return {
        "features": features | {"variances": variances},
        "linear": linear,
        "kernel": _renamed(cases, vectors="values", feature_weights="emphasis", duals="pulls")
        | {"steps": _whole(steps), "actions": _whole(actions), "y": y, "filled": filled},
        "stacking": _renamed(blend, weights="trust")
        | {"saving": saving, "saving_variance": variance, "centre": 0.0},
        "rng": aides["rng"],
    }


def _renamed(fields: Fields, **old_names: str) -> Fields:
    """With some fields under today's names too. A reader passes over the old names."""
    return fields | {new: fields[old] for new, old in old_names.items()}


_LEARNERS: dict[str, Callable[[Fields, Stored], None]] = {
    "RuleBandit": _rulebandit,
    "IE": _interval_estimation,
    "IEKDNF": _interval_estimation,
    "LARC": _larc,
    "LARCKDNF": _larc,
    "BPRC": _bprc,
    "CRBP": _crbp,
    "Valiant": _valiant,
    "TableLookup": _table_lookup,
    "TemporalDifference": _temporal_difference,
}
