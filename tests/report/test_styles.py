"""Each style that a file may name exists in the installed mplhep."""

from typing import get_args

import pytest

from zemach.config.presentation import ReportSpec
from zemach.report import figures
from zemach.report.style import Style

NAMES = get_args(get_args(ReportSpec.model_fields["style"].annotation)[0])


@pytest.mark.parametrize("name", NAMES)
def test_a_figure_can_be_drawn_in_each_style(name):
    with (style := Style(name, "", {})).applied():
        figure = figures.curve(style, [0, 1], [1, 2], ["x", "y"])
        assert figures.saved(figure, "png").startswith(b"\x89PNG")
