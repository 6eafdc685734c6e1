import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit.core import saving
from rulebandit.core.errors import InputError


@saving.storable
class SavedPair(NamedTuple):
    left: object
    right: object


@saving.storable
@dataclass
class SavedBox:
    content: object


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
    saving.write(path := tmp_path_factory.getbasetemp() / "value.npz", value)
    assert repr(saving.read(path)) == repr(value)


def test_arrays_keep_their_type_and_can_be_changed(tmp_path):
    arrays = [np.array([2**64 - 1], np.uint64), np.empty((0, 3), np.float32), np.eye(2, dtype=bool)]
    saving.write(tmp_path / "a", arrays)
    for saved, loaded in zip(arrays, saving.read(tmp_path / "a"), strict=True):
        np.testing.assert_array_equal(loaded, saved, strict=True)
        assert loaded.flags.writeable


@pytest.mark.parametrize("value", [object(), {1, 2}, np.array([print], object)])
def test_what_would_need_pickle_is_refused(tmp_path, value):
    with pytest.raises(InputError, match="cannot save"):
        saving.write(tmp_path / "a", value)
    assert not [*tmp_path.iterdir()]


def test_damage_is_refused_or_harmless(tmp_path):
    saving.write(path := tmp_path / "a", SavedBox(np.arange(5)))
    whole, expected = path.read_bytes(), repr(saving.read(path))
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match="damaged"):
            saving.read(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            loaded = saving.read(path)
        except InputError:
            continue
        assert repr(loaded) == expected


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"rulebandit": saving.FORMAT + 1, "value": 1}, "upgrade rulebandit"),
        ({"rulebandit": 1, "value": {"class": "Popen", "fields": {}}}, "holds a Popen"),
        ({"rulebandit": 1, "value": {"class": "SavedPair", "fields": {}}}, "damaged"),
        ({"rulebandit": 1, "value": {"array": "pickled"}}, "damaged"),
        ([], "damaged"),
    ],
)
def test_foreign_documents(tmp_path, document, message):
    text = np.frombuffer(json.dumps(document).encode(), np.uint8)
    np.savez(tmp_path / "a.npz", document=text, pickled=np.array([print], object))
    with pytest.raises(InputError, match=message):
        saving.read(tmp_path / "a.npz")


def test_a_failure_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), saving.replacing(path) as scratch:  # noqa: PT012
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [*tmp_path.iterdir()] == [path]
    assert path.read_text() == "old"


def test_replacing_keeps_links_and_permissions(tmp_path):
    (path := tmp_path / "a").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    saving.write(link, 1)
    assert link.is_symlink()
    assert (saving.read(path), path.stat().st_mode & 0o777) == (1, 0o600)


def test_places_that_cannot_be_written(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        saving.write(tmp_path / "no" / "a", 1)
    with pytest.raises(InputError, match="is a folder"):
        saving.write(tmp_path, 1)


def test_two_classes_cannot_share_a_name():
    with pytest.raises(InputError, match="choose another name"):
        saving.storable(type("SavedBox", (), {"__module__": "elsewhere"}))
