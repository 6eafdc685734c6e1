from xml.etree import ElementTree

import pytest

from rulebandit import InputError
from rulebandit.report.figures import inline_svg, new_figure, save_figure

HOSTILE = "<script>$x^$ & 価格</script>"


def test_text_in_a_figure_stays_text():
    with new_figure() as figure:
        figure.subplots().set_title(HOSTILE)
        svg = inline_svg(figure)
    assert "<script" not in svg
    assert HOSTILE in ElementTree.fromstring(svg).itertext()


def test_a_figure_is_saved_in_the_format_named(tmp_path):
    with new_figure(1, 1) as figure:
        save_figure(figure, tmp_path / "plot.png")
        with pytest.raises(InputError, match="picture format"):
            save_figure(figure, tmp_path / "plot.txt")
    assert [path.read_bytes()[1:4] for path in tmp_path.iterdir()] == [b"PNG"]
