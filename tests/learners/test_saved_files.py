"""A saved learner resumes exactly, outlives its checkpoint, and is refused if it is not sound."""

import copy
import json
import re
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.core import archive
from rulebandit.learners.registry import LEARNERS

SHOP, NEWS = rb.worlds.Shop(), rb.worlds.News()
FIXTURES = Path(__file__).parents[1] / "fixtures"
MAKERS = {
    **LEARNERS,
    "ie with settings": partial(rb.IE, z=1.5, statistics="nonparametric", window=9, decay=0.01),
    "crbp with settings": partial(rb.CRBP, hidden=[4, 3], shortcuts=True, punishment="away"),
    "larckdnf with settings": partial(rb.LARCKDNF, k=1, alpha=0.05, noise=np.float32(0.5)),
}
every_learner = pytest.mark.parametrize(
    "name", [pytest.param(name, id=f"{name}-saved") for name in MAKERS]
)


def trained(name, world=SHOP):
    learner = MAKERS.get(name, rb.RuleBandit)(world.actions, 0)
    rb.simulate(learner, world, 700, seed=0)
    return learner


def future(learner):
    return rb.simulate(learner, SHOP, 500, seed=1).regrets.tolist()


def opened(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("document").tobytes()), arrays


def rewrite(path, document, arrays):
    np.savez(path, document=np.frombuffer(json.dumps(document).encode(), np.uint8), **arrays)


def places(value):
    """Each container and key that holds an array or a number."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from places(item)
        elif isinstance(item, np.ndarray | int | float):
            yield value, key


def spoiled(value):
    """The value cut short, of another type, and out of range."""
    if not isinstance(value, np.ndarray):
        return [-7, 10**9, "text"]
    shorter = [np.delete(value, -1, axis) for axis, size in enumerate(value.shape) if size]
    far = [np.full_like(value, 10**6), np.full_like(value, -5)] if value.dtype.kind in "if" else []
    return [*shorter, value.astype(np.int16), *far]


def refusal(path):
    try:
        return rb.load(path), None
    except rb.InputError as error:
        message = str(error)
    assert "\n" not in message
    assert str(path) in message
    return None, message


@every_learner
def test_it_resumes_exactly_and_saves_the_same_again(name, tmp_path):
    learner = trained(name)
    learner.save(tmp_path / "a.npz")
    loaded = rb.load(tmp_path / "a.npz")
    loaded.save(tmp_path / "b.npz")
    assert opened(tmp_path / "a.npz")[0] == opened(tmp_path / "b.npz")[0]
    assert future(loaded) == future(learner)


@every_learner
@pytest.mark.parametrize("checkpoint", [{"version": 0, "fields": "of another release"}, None])
def test_it_opens_whole_without_its_checkpoint(name, checkpoint, tmp_path):
    learner, path = trained(name), tmp_path / "a.npz"
    stored = learner._to_stored()
    parts = {"evidence": stored["evidence"], "model": stored["model"]}
    archive.write(path, parts | ({"checkpoint": checkpoint} if checkpoint else {}))
    loaded = rb.load(path)
    np.testing.assert_equal(loaded._to_stored()["evidence"], stored["evidence"])
    if name != "rulebandit":  # which is refitted
        np.testing.assert_equal(loaded._to_stored()["model"], stored["model"])
    assert len(future(loaded)) == 500


@every_learner
def test_any_edit_of_an_array_is_refused(name, tmp_path):
    trained(name).save(path := tmp_path / "a.npz")
    document, arrays = opened(path)
    for key, array in ((key, array) for key, array in arrays.items() if array.size):
        for other in (array[:-1], ~array.view(np.uint8)):
            rewrite(path, document, arrays | {key: other.view(array.dtype)})
            assert f"its {key.partition('.')[0]} was edited" in refusal(path)[1]


def test_an_edited_weight_is_refused_and_not_passed_over(tmp_path):
    trained("rulebandit").save(path := tmp_path / "a.npz")
    document, arrays = opened(path)
    document["model"]["terms"][0]["weight"] += 1
    rewrite(path, document, arrays)
    assert "its model was edited" in refusal(path)[1]


@pytest.mark.parametrize("name", [*LEARNERS, "candidates"], ids="{}-forged".format)
@pytest.mark.filterwarnings("ignore")
def test_a_forgery_with_sound_checksums_is_refused_or_safe(name, monkeypatch, tmp_path):
    """Whatever loads is then run, which with NUMBA_BOUNDSCHECK=1 shows any stray index."""
    world = NEWS if name == "candidates" else SHOP
    stored, path = copy.deepcopy(trained(name, world)._to_stored()), tmp_path / "a.npz"
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    if name in ("rulebandit", "candidates"):
        stored["model"]["terms"] = []  # only a refit reads them
    for holder, key in list(places(stored)):
        value = holder[key]
        for other in spoiled(value):
            holder[key] = other
            archive.write(path, stored)
            learner, message = refusal(path)
            if np.shape(other) != np.shape(value) and key != "edges":
                assert message, key
            if learner and learner.actions == world.actions:
                rb.simulate(learner, world, 20, seed=1)
        holder[key] = value


@pytest.mark.parametrize("name", [pytest.param(name, id=f"{name}-format-1") for name in LEARNERS])
def test_a_shortened_array_of_format_1_is_refused_unless_it_is_of_no_use(name, tmp_path):
    source = FIXTURES / "format-1" / f"{'agent' if name == 'rulebandit' else name}.npz"
    (document, arrays), path = opened(source), tmp_path / "a.npz"
    whole, refused = rb.load(source)._to_stored(), 0
    for key in (key for key, array in arrays.items() if len(array)):
        rewrite(path, document, arrays | {key: arrays[key][:-1]})
        learner, message = refusal(path)
        refused += bool(message)
        if learner:
            np.testing.assert_equal(learner._to_stored(), whole, key)
    assert refused >= 5


def test_the_evidence_and_the_model_have_the_documented_layout():
    manual = (Path(__file__).parents[2] / "docs" / "saved-learners.md").read_text("utf-8")
    named = set(re.findall(r"`([^`\n]+)`", manual))
    for name in LEARNERS:
        stored = MAKERS[name]([0, 1], 0)._to_stored()
        assert {*stored["evidence"], *stored["model"]} <= named


class Counting(rb.IE):
    def __init__(self, label):
        super().__init__([0, 1], 0, z=1.0)
        self.label, self.spare = label, rb.TableLookup([0, 1], 0)


def test_a_subclass_keeps_its_own_attributes_and_the_learners_among_them(tmp_path):
    learner = Counting({"a": (1, np.arange(3))})
    learner.spare.learn([True], 1, 1.0)
    learner.save(tmp_path / "a.npz")
    loaded = rb.load(tmp_path / "a.npz")
    assert (type(loaded), repr(loaded.label)) == (Counting, repr(learner.label))
    assert (loaded.state.tallies.z, loaded.spare.best([True])) == (1.0, 1)


def test_an_agent_whose_actions_are_bits_is_saved_and_refitted(tmp_path):
    world, agent = rb.worlds.Copy(2), rb.RuleBandit(rb.Bits(2), 0)
    rb.simulate(agent, world, 500, seed=0)
    archive.write(tmp_path / "a.npz", agent._to_stored() | {"checkpoint": {"version": 0}})
    assert rb.load(tmp_path / "a.npz").best([True, False]) == (1, 0)


def test_users_own_learners_of_format_1_open_and_learn_on(tmp_path):
    own = runpy.run_path(str(FIXTURES / "own_learners.py"), run_name="own_learners")
    old = rb.load(FIXTURES / "format-1" / "clipped.npz")
    old.save(tmp_path / "a.npz")
    for learner in (old, rb.load(tmp_path / "a.npz")):
        assert type(learner) is own["Clipped"]
        assert learner.state.inner is learner.inner.state
        assert (learner.notes, learner.state.calls.tolist()) == ({"made for": ("tests", 1)}, [40])
        assert list(learner.best_many([[False], [True]])) == [0, 1]
        learner.learn([True], 1, 9.0)
        assert learner.state.calls.tolist() == [41]
