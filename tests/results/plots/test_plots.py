import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import daskresample as dr
from daskresample.results.plots.lettering import in_words, literal, shorten
from daskresample.results.plots.table import PLOTS, plots_of

pytestmark = pytest.mark.filterwarnings("error")
HERE = dr.Engine(workers=1)


def as_drawn(text):
    return text.get_text().replace(r"\$", "$")


def legend_of(ax):
    return [as_drawn(text) for text in ax.get_legend().get_texts()]


def rows_of(ax):
    return [as_drawn(text) for text in ax.get_yticklabels()]


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label().startswith(label)]
    return found


@pytest.mark.slow
def test_every_public_result_class_and_every_plot_has_a_case(every_result):
    public = {kind for _, kind in inspect.getmembers(dr, inspect.isclass) if issubclass(kind, dr.Result)}
    assert {type(result) for result in every_result} >= public - {dr.Result}
    drawn = {each for result in every_result for each in plots_of(result).values()}
    assert drawn == {each for plots in PLOTS.values() for each in plots.values()}


@pytest.mark.slow
def test_every_plot_is_labelled_and_no_row_label_overlaps_or_is_cut_off(result):
    assert plots_of(result)
    for kind in plots_of(result):
        ax = result.plot(kind=kind)
        ax.figure.draw_without_rendering()
        assert ax.has_data() and ax.get_title() and ax.get_xlabel()
        boxes = [text.get_window_extent() for text in ax.get_yticklabels()]
        assert all(box.count_overlaps(boxes) == 1 and box.x0 >= 0 for box in boxes), kind
        assert len(ax.findobj(Text)) < 400


def test_draws_on_the_given_axes_only(results):
    ax = Figure().add_subplot()
    assert results("mean").plot(ax) is ax
    assert ax.has_data() and not plt.get_fignums()


@pytest.mark.parametrize("case", ["mean", "folds", "curve", "screen of three", "cost"])
def test_limits_follow_what_the_user_draws_afterwards(results, case):
    ax = results(case).plot()
    ax.plot([1], [1e6])
    assert ax.get_ylim()[1] >= 1e6


def test_new_axes_each_time(results):
    assert results("mean").plot().figure is not results("mean").plot().figure


def test_kind_that_does_not_apply_names_those_that_do(results):
    with pytest.raises(ValueError, match=r"'folds', 'predictions', 'intervals'\. Got kind='confusion'"):
        results("loocv").plot(kind="confusion")
    with pytest.raises(TypeError, match="write kind="):
        results("loocv").plot("folds")
    assert not plt.get_fignums()


def test_distribution_counts_every_replicate_and_marks_the_interval(results):
    for case in ("mean", "tied median", "constant"):
        result = results(case)
        ax = result.plot()
        assert sum(bar.get_height() for bar in ax.patches) == len(result.replicates)
        assert [each.get_xdata()[0] for each in ax.lines] == list(result.summary().iloc[0][["estimate", "low", "high"]])


def test_unlike_scales_are_drawn_in_standard_errors(results, names):
    result = results("three means")
    ax = result.plot()
    assert rows_of(ax) == names
    assert ax.get_xlabel().endswith("in standard errors")
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], result.estimate / result.se)


def test_thousand_numbers_show_the_twenty_furthest_from_zero(results):
    result = results("thousand means")
    ax = result.plot()
    assert rows_of(ax) == list((result.estimate / result.se).abs().nlargest(20).index)
    assert "20 of 1,000" in ax.get_ylabel()


def test_feature_that_no_refit_uses_does_not_stretch_the_axis(results):
    ax = results("tree of a thousand").plot()
    assert rows_of(ax)[0] == "x700" and ax.get_xlim()[1] < 1.1


def test_models_scores_share_one_axis(results, names):
    result = results("scores")
    ax = result.plot()
    assert rows_of(ax) == names
    np.testing.assert_array_equal(ax.collections[1].get_offsets()[:, 0], result.estimate.xs("mse", level=1))


def test_stability_shows_the_most_used_features(results):
    result = results("tree of a thousand")
    bars = result.plot(kind="stability").patches
    assert [bar.get_width() for bar in bars] == list(result.stability.features.nlargest(20))


def test_validation_shows_every_method(results, names):
    result = results("validation")
    ax = result.plot()
    assert rows_of(ax) == list(result.table.index)
    np.testing.assert_array_equal(ax.collections[1].get_offsets()[:, 0], result.table[names[0]])


def test_jackknife_numbers_the_outlier(results):
    assert results("jackknife").plot().texts[0].get_text() == "60"


def test_folds_show_scores_and_training_scores(results, names):
    result = results("folds")
    ax = result.plot()
    np.testing.assert_array_equal(line(ax, "held-out").get_ydata(), result.scores[names[0]])
    np.testing.assert_array_equal(line(ax, "training").get_ydata(), result.train_scores[names[0]])
    assert as_drawn(ax.yaxis.label) == names[0]


def test_loocv_of_a_classifier_shows_its_confusion_matrix(results):
    result = results("classes")
    ax = result.plot()
    assert [int(text.get_text().split()[0]) for text in ax.texts] == list(result.confusion().to_numpy().ravel())
    assert rows_of(ax) == list(result.classes)


def test_curve_shows_training_validation_and_the_choice(results):
    result = results("curve")
    ax = result.plot()
    np.testing.assert_array_equal(line(ax, "training").get_ydata(), result.table["training"])
    np.testing.assert_array_equal(line(ax, "validation").get_ydata(), result.table["validation"])
    assert line(ax, "chosen").get_xydata().tolist() == [[result.table["validation"].argmin(), result.naive]]
    assert (ax.get_xlabel(), ax.get_xticklabels()[0].get_text()) == ("n_neighbors", "12")


def test_winner_with_a_leading_underscore_is_in_the_legend(results):
    assert "chosen: _hidden" in legend_of(results("named candidates").plot())[-1]


def test_one_curve_per_repeated_holdout(results):
    result = results("named candidates")
    curves = [each.get_ydata() for each in result.plot(kind="splits").lines[:-1]]
    np.testing.assert_array_equal(curves, result.scores)
    assert len(curves) == 10


def test_candidate_that_blows_up_does_not_flatten_the_curve():
    x = np.arange(20.0)
    models = {"mean": DummyRegressor(), "line": Ridge(), "far": DummyRegressor(strategy="constant", constant=1e6)}
    assert dr.select(models, x[:, None], x, cv=2, engine=HERE).plot().get_yscale() == "log"


def test_null_counts_every_shuffle(results):
    result = results("permutation")
    ax = result.plot()
    assert sum(bar.get_height() for bar in ax.patches) == 70
    assert line(ax, "the data").get_xdata()[0] == result.estimate


def test_screen_names_its_discovery_among_a_thousand(results):
    ax = results("screen of a thousand").plot()
    assert [text.get_text() for text in ax.texts] == ["gene 700"]
    assert sum(int(entry.split()[-1]) for entry in legend_of(ax)) == 1_000


def test_feature_that_determines_the_target_is_drawn():
    y = np.arange(20) % 2
    X = pd.DataFrame({"copy": y, "other": np.arange(20) // 2})
    ax = dr.screen(X, y, permutations=100, engine=HERE).plot()
    assert np.isfinite(line(ax, "discovered").get_ydata()).tolist() == [True]


def test_cost_has_a_line_per_design(results):
    result = results("cost")
    np.testing.assert_array_equal([each.get_ydata() for each in result.plot().lines[:-1]], result.table)


@pytest.mark.parametrize("text", ["$", "$a$", r"\$a\$", r"$\bad$", "a $ b $ c $"])
@pytest.mark.parametrize("parse_math", [True, False])
def test_dollars_are_drawn_as_typed(text, parse_math):
    with plt.rc_context({"text.parse_math": parse_math}):
        figure = Figure()
        drawn, plain = figure.text(0, 0, literal(text)), figure.text(0, 0, text, parse_math=False)
        assert drawn.get_window_extent().width == plain.get_window_extent().width


def test_long_names_keep_both_ends_on_one_line():
    assert shorten("first\n" + "x" * 100 + "last", 12) == "first …xlast"


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ((-0.15784, -0.1727, -0.1436), ("-0.158", "-0.173 to -0.144")),
        ((1000.00123, 1000.0011, 1000.0014), ("1,000.00123", "1,000.00110 to 1,000.00140")),
        ((2e-9, 1e-9, 4e-9), ("2.0e-09", "1.0e-09 to 4.0e-09")),
        ((5.0, 5.0, 5.0), ("5", "5 to 5")),
        ((0.25, np.nan, np.nan), ("0.25", "")),
    ],
)
def test_digits_tell_an_intervals_ends_apart(figures, words):
    assert in_words(*figures) == words


def test_a_curve_is_drawn_in_order_within_its_band(results):
    result = results("quantiles")
    ax, order = result.plot(), np.argsort(result.estimate.index)
    np.testing.assert_array_equal(line(ax, "estimate").get_xydata(), result.estimate.iloc[order].reset_index())
    for drawn, ends in zip(ax.collections, (result.band(), result.ci()), strict=True):
        assert set(drawn.get_paths()[0].vertices[:, 1]) == set(np.ravel(ends))
