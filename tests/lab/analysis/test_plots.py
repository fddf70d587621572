import io

import torch

from claimbook.lab import Estimate
from claimbook.lab.analysis import plots


def test_error_bar_spans_interval():
    _, axes = plots.create_figure("layer", "FLDD (%)")
    plots.plot_series(axes, [7, 8], [Estimate(2, 1, 5), 3.0], "ours")
    segments = [segment.tolist() for segment in axes.collections[0].get_segments()]
    assert segments == [[[7, 1], [7, 5]], [[8, 3], [8, 3]]]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("layer", "FLDD (%)")


def test_series_styles_have_distinct_markers():
    _, axes = plots.create_figure("x", "y")
    for style in 0, 1:
        plots.plot_series(axes, [0], [1.0], "line", style=style)
    assert len({container[0].get_marker() for container in axes.containers}) == 2


def test_panels_share_one_legend():
    figure, panels = plots.create_panels(["left", "right"], "x", "y")
    for axes in panels:
        plots.plot_histograms(axes, {"ABB": torch.arange(5.0), "BAB": torch.zeros(5)})
    plots.add_legend(figure).savefig(io.BytesIO())
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["ABB", "BAB"]
