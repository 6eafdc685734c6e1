import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit.core.errors import InputError
from rulebandit.logs.vowpal import is_vowpal, read_vowpal

CB = "1:0:0.5 |user age:30 city=Oslo new\n2:-1.5:0.25 'id7|user city=Rome |cart:2 sum:4 sum:1\n"
ADF = """shared |User name=Tom
|Action item=tea price:2
0:-1:0.8 |Action item=cake price:3

shared |User name=Ann
0:0:0.1 |Action price:3 item=cake
|Action item=tea price:2
"""


def event(**changes):
    actions = [{"_tag": "tea", "j": [{"hot": True}]}, {"_tag": "cake"}]
    context = {"From": [{"day": "Mon"}, {"age": 30, "_private": 1}], "_multi": actions}
    label = {"_label_cost": -1, "_label_probability": 0.2, "_label_Action": 2, "_labelIndex": 1}
    return json.dumps({**label, "a": [2, 1], "p": [0.2, 0.8], "c": context, **changes}) + "\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(content, name="log.txt"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_cb(saved):
    log = read_vowpal(saved(CB))
    assert log.context == ["user.city", "user.age", "user.new", "cart.sum"]
    assert [list(row.values()) for row in log.table.records()] == [
        ["Oslo", 30, True, 0, 1, 0, 0.5],
        ["Rome", 0, False, 10, 2, 1.5, 0.25],
    ]


def test_cb_adf_names_actions_whatever_their_order(saved):
    log = read_vowpal(saved(ADF))
    assert log.table.records() == [
        {"User.name": "Tom", "action": "cake", "reward": 1, "probability": 0.8},
        {"User.name": "Ann", "action": "cake", "reward": 0, "probability": 0.1},
    ]
    assert log.where(1).endswith("log.txt, line 5")


def test_cb_adf_without_shared_lines_or_categories(saved):
    log = read_vowpal(saved("0:1:0.5 | a b\n| c\n\n| b a\n0:1:0.5 | c\n"))
    assert log.table["action"].values() == ["a b", "c"]


def test_dsjson(saved):
    assert read_vowpal(saved(event())).table.records() == [
        {"From.day": "Mon", "From.age": 30, "action": "cake", "reward": 1, "probability": 0.2}
    ]


def test_an_action_offered_twice_has_both_chances(saved):
    twice = {"_multi": [{"_tag": "tea"}, {"_tag": "cake"}, {"_tag": "cake"}]}
    log = read_vowpal(saved(event(c=twice, a=[2, 1, 3], p=[0.2, 0.5, 0.3])))
    assert log.table["probability"].values() == [0.5]


def test_several_values_of_one_name_become_flags(saved):
    table = read_vowpal(saved("1:0:1 | tag=a tag=b reward:3\n1:0:1 | tag=b\n")).table
    assert table["tag=a"].values() == [True, False]
    assert table["context.reward"].values() == [3, 0]


def test_examples_without_a_label_are_counted(saved, caplog):
    log = read_vowpal(saved(event() + event(_skipLearn=True) + '{"RewardValue": 1}\n'))
    assert len(log.table) == 1
    assert "2 examples have no label" in caplog.text


@pytest.mark.parametrize("content", [CB, ADF, event()])
def test_as_windows_and_gzip_save_it(saved, content):
    expected = read_vowpal(saved(content)).table.records()
    path = saved(gzip.compress(("\ufeff" + content).replace("\n", "\r\n").encode()), "log.gz")
    assert is_vowpal(path)
    assert read_vowpal(path).table.records() == expected


@pytest.mark.parametrize("content", ["a|b\n1|2\n", '{"a": 1}\n', "shared,x\n1,2\n", b"\xff\xfe"])
def test_other_files_are_not_taken_for_logs(saved, content):
    assert not is_vowpal(saved(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CB + "1:0:0 | a\n", "line 3: the probability must be above 0"),
        ("1:0:1.7 | a\n", "at most 1, not 1.7"),
        ("1:nan:0.5 | a\n", "the cost must be a finite number"),
        ("1:0:0.5 | a:inf\n", "feature 'a' must be a finite number"),
        ("1:0 | a\n", "action:cost:probability"),
        ("1:0:0.5 2:1:0.5 | a\n", "several actions at once"),
        ("ccb shared | a\n", "ccb"),
        ("slates shared 1 | a\n", "slates"),
        ("ca 1.5:0:0.2 | a\n", "continuous actions"),
        (event(_outcomes=[]), "slots"),
        (event() + event(pdrop=0.5), "line 2: .*pdrop"),
        (event(_labelIndex=5), "action 6, but _multi lists 2"),
        (event() + event()[:50], "line 2: expected one whole DSJSON object"),
        (event(c={"x": json.loads("[" * 30 + "]" * 30), "_multi": [{}, {}]}), "nested"),
        ("| a\n", "holds no decision"),
        ("", "holds no decision"),
        pytest.param("1:0:1 | " + " ".join(map(str, range(10_001))), "too many", id="wide"),
    ],
)
def test_refusals_name_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_vowpal(saved(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1:0:0.5 2 | a\n1:0:0.5 3 | a\n", "line 2: the actions on offer differ"),
        (ADF + "|Action item=pie\n", "line 5: the actions on offer differ.*'pie'"),
        ("shared | s\n0:1:0.5 | a\n| a\n", "on offer twice"),
    ],
)
def test_actions_that_have_no_lasting_names_are_candidates(saved, content, message):
    assert read_vowpal(saved(content)).sets
    with pytest.raises(InputError, match=message):
        read_vowpal(saved(content), candidates=False)


def test_features_that_vary_make_candidates_unless_names_are_needed(saved):
    path = saved(ADF.replace("price:3 item", "price:4 item"))
    log = read_vowpal(path)
    assert log.table["action"].values() == [1, 0]
    assert log.sets.records(1) == [
        {"Action.item": "cake", "Action.price": 4},
        {"Action.item": "tea", "Action.price": 2},
    ]
    assert read_vowpal(path, candidates=False).table["action"].values() == ["cake", "cake"]


def test_a_candidates_id_is_its_tag_or_its_number(saved, caplog):
    more = {"_multi": [{"_tag": "pie", "id": 7}, {"_tag": "tea"}]}
    sets = read_vowpal(saved(event(_skipLearn=True) + event() + event(c=more))).sets
    assert sets.table["id"].values() == ["tea", "cake", "pie", "tea"]
    assert sets.table["action.id"].values() == [None, None, 7, None]
    assert caplog.text.count("no label") == 1
    log = read_vowpal(saved("2 3:0:0.5 | a\n1 2:0:0.5 | a\n4:0:0.25 | a\n"))
    assert log.sets.table["id"].values() == [*"23121234"]
    assert log.table["action"].values() == [1, 1, 3]
    twice = {"_multi": [{"_tag": "pie"}, {"_tag": "pie"}]}
    assert "id" not in read_vowpal(saved(event() + event(c=twice))).sets.table.columns


def reads_or_refuses(path):
    try:
        table = (log := read_vowpal(path)).table
    except InputError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert all(len(column.codes) == len(table) for column in table.columns.values())
        assert np.isfinite(table["reward"].codes).all()
        assert all(0 < p <= 1 for p in table["probability"].values())
        assert None not in table["action"].values()
        assert not log.sets or np.all(table["action"].codes < log.sets.check().sizes)


PIECES = st.sampled_from([*"|:= \n\n'-.e1a{٣", "shared", "0:1:0.5", "1e999", "\n\n", "ccb", "\0"])
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["_multi", "_tag", "_text", "x", ""]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from([CB, ADF, ""]), st.lists(st.tuples(st.integers(0, 150), PIECES)))
def test_damaged_text_is_read_or_refused(saved, content, edits):
    for place, piece in edits:
        content = content[:place] + piece + content[place + place % 2 :]
    reads_or_refuses(saved(content))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from([*json.loads(event()), "pdrop"]), JSON, max_size=2), JSON)
def test_damaged_json_is_read_or_refused(saved, changes, value):
    context = {"x": value, "_multi": [{"_tag": value}, {"y": value}]}
    reads_or_refuses(saved(event(**{"c": context, **changes}) + event(c=context)))
