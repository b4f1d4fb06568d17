import numpy as np
import pytest

from fusion_jax.report import canvas, figures, plots
from fusion_jax.report.page import SECTIONS
from tests.report import made_up


@pytest.fixture(autouse=True)
def styled():
    with canvas.style():
        yield


def test_a_tone_peaks_at_its_frequency_and_amplitude():
    results = made_up.bare(classes=["a"], sensors=["x"])
    results["examples"]["a"]["x"] = (7 + 3 * np.sin(2 * np.pi * 400 * np.arange(512) / 5120)).tolist()
    wave, spectrum = figures.signals(results)
    frequency, amplitude = spectrum.axes.lines[0].get_data()
    assert frequency[amplitude.argmax()] == 400
    assert amplitude.max() == pytest.approx(1, abs=1e-3)
    assert [label.get_text() for label in spectrum.axes.get_yticklabels()] == ["0", "3"]
    assert wave.axes.lines[0].get_xdata()[-1] == pytest.approx(1000 * 511 / 5120)


def test_thinning_a_trace_keeps_a_single_spike():
    y = np.zeros(50_001)
    y[[12_345, -1]] = 5, -2
    x, thin = plots.outline(np.arange(len(y)), y)
    assert (len(thin), thin.max(), thin.min()) == (600, 5, -2)
    assert x[thin.argmax()] == pytest.approx(12_345, abs=len(y) / 300)


def test_a_spectrum_ends_a_little_past_the_last_peak_of_any_class():
    results = made_up.bare(classes=["a", "b"], sensors=["x"])
    for label, size, hertz in [("a", 1, 100), ("b", 0.1, 1000)]:
        results["examples"][label]["x"] = (size * np.sin(2 * np.pi * hertz * np.arange(512) / 5120)).tolist()
    _, spectrum = figures.signals(results)
    assert 1000 < spectrum.axes.get_xlim()[1] < 1300
    assert "to 2,560 Hz" in spectrum.caption


@pytest.mark.parametrize(("split", "label"), [("shaft speed", "Held-out"), ("only-shaft speed", "Training")])
def test_folds_are_named_and_average_their_finished_trials(split, label):
    results = made_up.bare(methods=["auto"], splits=[split], folds=3, trials=2)
    results["splits"][split]["auto"]["accuracy"] = [0.5, 0.7, None, 0.9, None, None]
    for fold, speed in zip(results["protocols"][split]["folds"], [30, 35, 40], strict=True):
        fold["name"] = f"shaft speed {speed}"
    (chart,) = figures.trials(results)
    np.testing.assert_allclose(chart.axes.lines[0].get_ydata(), [60, 90, np.nan])
    assert [label.get_text() for label in chart.axes.get_xticklabels()] == ["30", "35", "40"]
    assert chart.axes.get_xlabel() == f"{label} shaft speed"


def test_splits_share_their_colours_and_a_scale_that_magnifies_no_trifle():
    results = made_up.bare(methods=["b", "a", "auto"], splits=["speed", "load"], trials=2)
    for split, best in [("speed", "a"), ("load", "b")]:
        for method, scores in results["splits"][split].items():
            scores["accuracy"] = [0.99 + 0.009 * (method == best)] * 2
            scores["windows"] = made_up.estimate(scores["accuracy"][0])
    speed, load = (chart.axes for chart in figures.trials(results))
    assert speed.get_ylim() == load.get_ylim() and np.ptp(load.get_ylim()) > 5
    assert speed.lines[1].get_color() == load.lines[1].get_color()
    assert (speed.lines[1].get_ydata()[0], load.lines[1].get_ydata()[0]) == pytest.approx((99.9, 99))


def test_calibration_has_no_point_for_a_handful_of_windows():
    results = made_up.bare(classes=["a", "b"], methods=["auto"])  # 1,200 windows
    bins = {"confidence": [0.5, 0.7, 0.9], "accuracy": [0, 0.6, 1], "share": [9 / 1200, 10 / 1200, 0.98]}
    results["splits"]["paper"]["auto"]["calibration"] = bins
    chart, _ = figures.confidence(results)
    assert chart.axes.lines[0].get_xydata() == pytest.approx(np.array([[70, 60], [90, 100]]))


def test_a_networks_layers_share_a_figure_and_keep_their_points_classes():
    results = made_up.bare(classes=["a", "b"])
    results["projections"] = [
        {"kind": "LDA", "method": "net", "layer": layer, "points": points, "labels": [0, 1]}
        for layer, points in [("input", [[0, 0], [1, 1]]), ("hidden", [[70, 0], [-5, 0]])]
    ]
    (chart,) = figures.projections(results)
    a, b = (line.get_xdata() for line in chart.axes.lines)
    assert a[0] < b[0] < b[1] < a[1]
    assert chart.axes.get_ylabel().startswith("PCA 1")


def test_the_confusion_matrix_has_true_classes_in_rows():
    axes = plots.confusion([[6, 2], [0, 4]], ["a", "b"])
    cells = {
        (round(text.get_position()[1]), round(text.get_position()[0])): text.get_text() for text in axes.texts
    }
    assert [[cells.get((row, column)) for column in range(3)] for row in range(3)] == [
        ["75.0", "25.0", "75.0"],
        [None, "100.0", "100.0"],
        ["100.0", "66.7", None],
    ]


def test_only_a_method_with_an_mmd_term_has_an_mmd_curve():
    results = made_up.bare()
    chart, _ = figures.training(results)
    (legend,) = chart.axes.figure.legends
    curves = {text.get_text(): line for text, line in zip(legend.texts, chart.axes.lines, strict=True)}
    assert set(curves) == {*made_up.METHODS, "mdcn: cross-entropy", "mdcn: squared MMD"}
    assert list(curves["mdcn: squared MMD"].get_ydata()) == results["splits"]["paper"]["mdcn"]["loss"]["mmd"]


def test_no_label_leaves_its_figure_with_many_classes_and_long_names():
    results = made_up.crowded(sensors=2)
    charts = [chart for section in SECTIONS for make in section.figures for chart in make(results)]
    assert len(charts) == 16
    for chart in charts:
        figure = chart.axes.figure
        drawn = figure.get_tightbbox()
        assert min(drawn.x0, drawn.y0) >= 0, chart.name
        assert drawn.x1 <= figure.get_figwidth() and drawn.y1 <= figure.get_figheight(), chart.name
