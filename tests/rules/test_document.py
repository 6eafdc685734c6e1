"""Printing a policy or a scorecard, and reading files that people have edited."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.rules import load_policy

SHOP = {
    "format": 1,
    "rules": [
        {
            "if": [{"column": "device", "=": "mobile"}, {"column": "age", "<": 35}],
            "then": "coupon", "traffic": 0.15, "reward": 0.3,
        },
        {
            "if": [{"column": "spend", ">": 120}],
            "then": "free shipping", "traffic": 0.17, "reward": 0.28,
        },
    ],
    "else": {"then": "banner", "traffic": 0.68, "reward": 0.12},
}  # fmt: skip


MATCH = {"column": "candidate.topic", "type": "text", "=": {"column": "interest"}}
NEWS = {
    "format": 1,
    "kind": "scorecard",
    "rules": [
        {"if": [MATCH], "points": 11},
        {"if": [{"column": "device", "=": "mobile"}, {"column": "candidate.words", "<": 400}],
         "points": 9},
        {"if": [{"column": "candidate.age", ">=": 8}], "points": -5},
    ],
    "shared names": ["age"],
    "given up": 0.01,
}  # fmt: skip


def with_rule(*conditions, points=1):
    return {**NEWS, "rules": [{"if": list(conditions), "points": points}]}


def with_condition(condition):
    return {"format": 1, "rules": [{"if": [condition], "then": "a"}], "else": "b"}


def test_a_policy_prints_as_a_table():
    assert str(rb.Policy.from_dict(SHOP)).splitlines() == [
        "                                      action          traffic   reward",
        "if    device = mobile and age < 35    coupon              15%     0.30",
        "elif  spend > 120                     free shipping       17%     0.28",
        "else                                  banner              68%     0.12",
    ]


@pytest.mark.parametrize(
    ("tests", "text"),
    [
        ({"in": ["a b", "東京|'"]}, "x in (a b, 東京|')"),
        ({"!=": "a", "or missing": False}, "x != a and x is not missing"),
        ({">=": 0.5, "<": 2.0}, "0.5 <= x < 2"),
        ({"<": 3, "or missing": True}, "(x < 3 or missing)"),
        ({"type": "number", "is": "missing"}, "x is missing"),
        ({"=": True}, "x"),
        ({"!=": True}, "not x"),
        ({"=": False}, "x = false"),
        ({"type": "date", ">=": "2024-03-01"}, "x >= 2024-03-01"),
        ({"=": "\x1b[2J\n"}, r"x = \x1b[2J\n"),
    ],
)
def test_conditions_in_words(tests, text):
    assert rb.Policy.from_dict(with_condition({"column": "x", **tests})).rules[0].when == text


def test_a_scorecard_prints_as_points():
    assert str(rb.Scorecard.from_dict(NEWS)).splitlines() == [
        "Choose the candidate with the most points.",
        "+11  topic = interest",
        " +9  device = mobile and words < 400",
        " -5  candidate.age >= 8",
    ]
    assert rb.Scorecard.from_dict(NEWS).to_dict() == NEWS


@pytest.mark.parametrize(
    ("tests", "text"),
    [
        ({">": {"column": "y"}}, "x > y"),
        ({"=": {"column": "x"}}, "candidate.x = x"),
        ({"<": {"column": "y"}, "or missing": True}, "(x < y or missing)"),
        ({"!=": {"column": "y"}}, "x != y"),
        ({"!=": {"column": "y"}, "or missing": False}, "x != y and neither is missing"),
        ({"with": "y", "is": "missing"}, "(x or y is missing)"),
        ({"with": "y", "is": "not missing"}, "neither x nor y is missing"),
    ],
)
def test_relations_in_words(tests, text):
    card = rb.Scorecard.from_dict(with_rule({"column": "candidate.x", "type": "number", **tests}))
    assert card.rules[0].when == text


def test_a_file_of_the_other_kind_is_named(tmp_path):
    rb.Policy.from_dict(SHOP).save(policy := tmp_path / "policy.json")
    rb.Scorecard.from_dict(NEWS).save(card := tmp_path / "card.json")
    assert [load_policy(path).to_dict() for path in (policy, card)] == [SHOP, NEWS]
    with pytest.raises(rb.InputError, match=r"card.json: it is a scorecard"):
        rb.Policy.load(card)
    with pytest.raises(rb.InputError, match=r"policy.json: it is a list of rules"):
        rb.Scorecard.load(policy)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({**NEWS, "format": 2}, "upgrade"),
        ({**NEWS, "kind": "scorcard"}, "did you mean 'scorecard'"),
        ({**NEWS, "rules": NEWS["rules"] * 200}, "at most 500 items"),
        ({**NEWS, "shared names": [1]}, "text in quotes"),
        (with_rule(MATCH, points=1.5), 'rule 1: "points" is a whole number'),
        (with_rule(MATCH, points=10**7), "within 1,000,000"),
        (with_rule({"column": "words", "<": 400}), 'reads no attribute.*"candidate.NAME"'),
        (with_rule({"column": "candidate.id", "<": 400}), "an id is compared as text"),
        (with_rule({"column": "candidate.x", "=": {"column": "y"}}), 'needs their "type"'),
        (with_rule({"column": "candidate.x", "type": "text", "<": {"column": "y"}}), "no order"),
        (with_rule({**MATCH, "with": "y"}), '"with" goes with "is"'),
        (with_rule(MATCH, {"column": "interest", "<": 1}), "condition 2: .*one type per column"),
        (with_condition(MATCH), "only a scorecard can compare two columns"),
    ],
)
def test_a_fault_in_a_scorecard_is_named(tmp_path, content, message):
    (path := tmp_path / "card.json").write_text(json.dumps(content))
    with pytest.raises(rb.InputError, match=message):
        load_policy(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(tmp_path, encoding):
    (path := tmp_path / "p.json").write_text(json.dumps(SHOP, indent=1), encoding, newline="\r\n")
    assert rb.Policy.load(path).to_dict() == SHOP


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a policy in JSON"),
        ('{"format": 1,\n"rules": [,]}', "line 2"),
        pytest.param("[" * 100_000, "not a policy in JSON", id="deep"),
        pytest.param(" " * 10_000_001, "at most 10,000,000 bytes", id="large"),
        ('{"format": 1, "else": 1, "else": 2}', "'else' stands twice"),
        ({**SHOP, "format": 2}, "upgrade"),
        ({"rules": []}, '"format": 1'),
        ({"format": 1, "rules": []}, '"else" is missing'),
        (with_condition({"colum": "x"}), "rule 1: condition 1: unknown key 'colum'; did you mean"),
        (with_condition({"column": "x", "<": "35"}), "number without quotes"),
        (with_condition({"column": "x", "<": float("inf")}), "finite"),
        (with_condition({"column": "x", "in": "ab"}), "must be a list"),
        (with_condition({"column": "x", "in": ["a", 1]}), "1 has type number"),
        (with_condition({"column": "x", "=": None}), '"is": "missing"'),
        (with_condition({"column": "x", "=": 1, "<": 2}), "give one of"),
        (with_condition({"column": "x", ">": 5, "<": 2}), "no value lies between"),
        (with_condition({"column": "x", "type": "date", "<": "1/2/24"}), "write a date like"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    path = tmp_path / "p.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(rb.InputError, match=message) as raised:
        rb.Policy.load(path)
    assert "p.json" in str(raised.value)


WORDS = st.sampled_from(
    [
        *("column", "type", "is", "=", "!=", "in", "not in", "<", ">=", "or missing", "if", "then"),
        *(
            "date",
            "text",
            "missing",
            "2024-01-01",
            "0001-01-01T00:00+10",
            "9999-12-31 23:59:59.999999",
        ),
        *("", "age", "\ud800", "traffic", "reward", "given up"),
        *("points", "kind", "with", "shared names", "candidate.id", "candidate.age"),
    ]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from([0, 1, -7, 10**400]) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@pytest.mark.parametrize("original", [SHOP, NEWS], ids=["policy", "scorecard"])
@settings(max_examples=600, derandomize=True, deadline=None)
@given(data=st.data())
def test_an_edited_file_works_everywhere_or_is_refused_in_one_line(
    original, data, tmp_path_factory
):
    document = copy.deepcopy(original)
    document["rules"][1]["if"].append({"column": "day", "type": "date", "<": "2024-01-01"})
    place = data.draw(st.sampled_from(list(containers(document))))
    keys = st.sampled_from(list(place) if isinstance(place, dict) else range(len(place)))
    place[data.draw(keys | WORDS if isinstance(place, dict) else keys)] = data.draw(WORDS | JUNK)
    (path := tmp_path_factory.getbasetemp() / "edited.json").write_text(json.dumps(document))
    try:
        policy = load_policy(path)
    except rb.InputError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
        return
    scope = {}
    exec(policy.to_python(), scope)
    if original is SHOP:
        assert scope["policy"]({}) == policy.best({})
    else:
        assert scope["points"]({}, [{}]) == policy.points([{}], [{}]).tolist()
    assert str(policy).encode()
    if "\\ud800" in str(policy):
        with pytest.raises(rb.InputError, match="SQL cannot hold"):
            policy.to_sql()
    else:
        assert policy.to_sql().encode()
    policy.save(path)
    assert load_policy(path) == policy


def test_a_long_rule_is_wrapped_whole():
    policy = rb.Policy.from_dict(with_condition({"column": "x", "in": list(range(60))}))
    _, *lines, _ = str(policy).splitlines()
    assert max(map(len, lines)) <= 80
    assert " ".join(lines).split() == ["if", *policy.rules[0].when.split(), "a"]
