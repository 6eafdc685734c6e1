import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit.core import archive, saving
from rulebandit.core.errors import InputError


@saving.storable
class SavedPair(NamedTuple):
    left: object
    right: object


@saving.storable
@dataclass
class SavedBox:
    content: object


def write(path, value):
    archive.write(path, {"part": {"value": saving.flattened(value)}})


def read(path):
    with archive.reading(path) as (_, parts):
        return saving.rebuilt(parts["part"]["value"])


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner),
        st.tuples(inner),
        st.dictionaries(LEAVES | st.sampled_from(["array", "class"]), inner),
        st.builds(SavedPair, inner, inner),
        st.builds(SavedBox, inner),
    ),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(VALUES)
def test_values_keep_their_types(tmp_path_factory, value):
    write(path := tmp_path_factory.getbasetemp() / "value.npz", value)
    assert repr(read(path)) == repr(value)


def test_arrays_keep_their_type_and_can_be_changed(tmp_path):
    arrays = [np.array([2**64 - 1], np.uint64), np.empty((0, 3), np.float32), np.eye(2, dtype=bool)]
    write(tmp_path / "a", arrays)
    for saved, loaded in zip(arrays, read(tmp_path / "a"), strict=True):
        np.testing.assert_array_equal(loaded, saved, strict=True)
        assert loaded.flags.writeable


@pytest.mark.parametrize("value", [object(), {1, 2}, np.array([print], object)])
def test_what_would_need_pickle_is_refused(tmp_path, value):
    with pytest.raises(InputError, match="cannot save"):
        write(tmp_path / "a", value)
    assert not [*tmp_path.iterdir()]


def test_damage_is_refused_or_harmless(tmp_path):
    write(path := tmp_path / "a", SavedBox(np.arange(5)))
    whole, expected = path.read_bytes(), repr(read(path))
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match="damaged"):
            read(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            loaded = read(path)
        except InputError:
            continue
        assert repr(loaded) == expected


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"rulebandit": saving.FORMAT + 1, "value": 1}, "upgrade rulebandit"),
        ({"rulebandit": 1, "part": {"value": {"class": "Popen", "fields": []}}}, "holds a Popen"),
        ({"rulebandit": 1, "part": {"value": {"class": "SavedPair", "fields": []}}}, "damaged"),
        ({"rulebandit": 1, "part": {"value": {"array": "pickled"}}}, "damaged"),
        ({"rulebandit": 2, "part": {"value": 1}}, "damaged"),
        ({"rulebandit": 2, "part": {"value": 1}, "checksums": {"part": 0}}, "part was edited"),
        ([], "damaged"),
    ],
)
def test_foreign_documents(tmp_path, document, message):
    text = np.frombuffer(json.dumps(document).encode(), np.uint8)
    np.savez(tmp_path / "a.npz", document=text, pickled=np.array([print], object))
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.npz")


def test_a_failure_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), saving.replacing(path) as scratch:  # noqa: PT012
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [*tmp_path.iterdir()] == [path]
    assert path.read_text() == "old"


def test_replacing_keeps_links_and_permissions(tmp_path):
    (path := tmp_path / "a").touch(0o640)
    (link := tmp_path / "link").symlink_to(path)
    with saving.replacing(link) as scratch:
        scratch.write_text("new")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_saved_learner_is_for_its_owner_alone(tmp_path):
    (tmp_path / "old").touch(0o644)
    for path in (tmp_path / "old", tmp_path / "new"):
        write(path, 1)
        assert path.stat().st_mode & 0o777 == 0o600


def test_places_that_cannot_be_written(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        write(tmp_path / "no" / "a", 1)
    with pytest.raises(InputError, match="is a folder"):
        write(tmp_path, 1)


def test_two_classes_cannot_share_a_name():
    with pytest.raises(InputError, match="choose another name"):
        saving.storable(type("SavedBox", (), {"__module__": "elsewhere"}))
