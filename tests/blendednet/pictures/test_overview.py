import pytest

from blendednet.pictures.overview import draw_overview
from hub.pictures import SYNTHETIC, encode
from hub.resolve import open_view
from tests.support.noisy import build_wedges, texts_of


def histograms(figure):
    return {
        axes.get_xlabel(): [bars.get_data().values for bars in axes.patches]
        for axes in figure.axes
        if axes.patches
    }


def test_every_case_is_in_every_histogram_and_polar(small_demo):
    figure = draw_overview(open_view(small_demo))
    counts = {name: bars.sum() for name, (bars,) in histograms(figure).items()}
    assert {"b1", "x3", "log10 reynolds", "alpha_deg", "cm", "cl / cd"} <= counts.keys()
    assert set(counts.values()) == {50}
    polars = {(a.get_xlabel(), a.get_ylabel()): len(a.lines[0].get_xdata()) for a in figure.axes if a.lines}
    assert polars == {("alpha_deg", "cl"): 50, ("cl", "cd"): 50, ("cl", "cm"): 50}
    assert SYNTHETIC in texts_of(figure)


def test_a_partition_draws_only_its_own_cases(small_demo):
    view = open_view(small_demo, partition="mach")
    assert histograms(draw_overview(view))["mach"][0].sum() == sum(view.sizes.values()) < 50


def test_two_datasets_are_overlaid_as_shares_and_only_the_synthetic_one_is_called_so(small_demo, tmp_path):
    wedges = build_wedges(tmp_path, "ab", "case,mach,flap\na,0.7,1\nb,0.8,\n")
    figure = draw_overview(open_view(wedges), open_view(small_demo))
    heights = histograms(figure)
    assert [bars.sum() for bars in heights["mach"]] == pytest.approx([100, 100])
    assert len(heights["flap"]) == len(heights["b1"]) == 1
    assert "surfaces and blendednet-demo (synthetic data, not CFD)" in texts_of(figure)


def test_surfaces_without_a_table_get_a_note_in_place_of_plots(tmp_path):
    figure = draw_overview(open_view(build_wedges(tmp_path, "ab")))
    assert any("no numeric columns" in text for text in texts_of(figure))
    assert encode(figure).startswith(b"\x89PNG")


def test_integrated_forces_stand_in_for_a_table_without_any(tmp_path):
    figure = draw_overview(open_view(build_wedges(tmp_path, "ab", alpha=2.0)))
    assert histograms(figure).keys() == {"alpha_deg", "cl", "cd", "cm", "cl / cd"}


def test_a_wild_value_is_counted_beside_the_plot_and_does_not_flatten_it(tmp_path):
    names = [f"run{index}" for index in range(40)]
    rows = [f"{name},{index or 1e9}" for index, name in enumerate(names)]
    figure = draw_overview(open_view(build_wedges(tmp_path, names, "\n".join(["case,flap", *rows]))))
    assert figure.axes[0].get_xlim()[1] < 50
    assert "1 off the scale" in texts_of(figure)


def test_the_advice_for_a_dataset_with_nothing_to_plot_lies_inside_the_picture(tmp_path):
    advice = draw_overview(open_view(build_wedges(tmp_path, "a"))).texts[-1]
    assert "Name a case" in advice.get_text() and 0.1 < advice.get_position()[1] < 1
