import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit import InputError
from rulebandit.worlds.formula import MAX_LENGTH, MAX_NESTING, Formula

INPUTS = list(itertools.product([False, True], repeat=4))
BITS = np.array(INPUTS).T

formulas = st.recursive(
    st.sampled_from(["i0", "i1", "i2", "i3"]),
    lambda inner: (
        inner.map("({})".format)
        | inner.map("~{}".format)
        | st.tuples(inner, st.sampled_from("&^|"), inner).map(" ".join)
    ),
)


@settings(derandomize=True, deadline=None)
@given(formulas)
def test_symbols_and_words_mean_what_pythons_bit_operators_mean(text):
    expected = eval(text, {f"i{j}": row for j, row in enumerate(BITS)})
    words = text.replace("~", " not ").replace("&", "AND").replace("^", "xor").replace("|", "or")
    logic = text.translate(str.maketrans("~&^|", "\xac\u2227\u2295\u2228"))
    for spelling in (text, words, logic):
        assert Formula(spelling).holds(BITS).tolist() == expected.tolist()


pieces = st.sampled_from(["i0", "i3", "not", "and", "or", "(", ")", " ", "&&", "i", "7", "\n"])


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(pieces | st.text(max_size=2)).map("".join))
def test_any_text_is_a_formula_or_is_refused_in_one_line(text):
    try:
        formula = Formula(text)
    except InputError as error:
        refusal = str(error)
    else:
        assert formula.holds(np.ones((formula.bits, 3), bool)).shape == (3,)
        return
    assert len(refusal.splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends where it needs a bit"),
        ("i0 and", "ends where it needs a bit"),
        ("i0 i1", "'i1' at character 4 where it needs and, or"),
        ("(i0 or i1", "a closing bracket"),
        ("rain or i1", "'rain' at character 1"),
        ("i10000", "from i0 to i9999"),
        pytest.param("(" * 40_000 + "i0" + ")" * 40_000, "nest at most 100", id="deep"),
        pytest.param("i0" + " " * MAX_LENGTH, "at most 100,000 characters", id="long"),
    ],
)
def test_a_refusal_names_the_place_or_the_limit(text, message):
    with pytest.raises(InputError, match=message):
        Formula(text)


@pytest.mark.parametrize(
    "text",
    [
        "!(i0|i0&" * MAX_NESTING + "i0" + ")" * MAX_NESTING,
        "!" * 50_001 + "i0",
        "!i0" + "|!i0" * 20_000,
    ],
    ids=["nested", "negated", "wide"],
)
def test_formulas_at_the_limits_work(text):
    assert Formula(text).holds(BITS).tolist() == (~BITS[0]).tolist()
