"""Reports, which share the plots' cases."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.dummy import DummyRegressor

import daskresample as dr
from daskresample.results.numbers import format_number
from daskresample.results.plots.table import plots_of

pytestmark = pytest.mark.filterwarnings("error")

HERE = dr.Engine(workers=1)
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HEADLESS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
ODD_NAMES = ["</th><script>document.title='ran'</script>", '"><img src=x>', "{{ 7 * 7 }} &amp;", "収入 $a$", "a\x01b"]

# The report forbids scripts, so a page beside it reads it through a frame.
INSPECTOR = """<iframe src="report.html" width="400" onload="const page = this.contentDocument;
const all = query => [...page.querySelectorAll(query)];
document.body.textContent = JSON.stringify({
    title: page.title, scripts: page.scripts.length, drawn: all('img').map(image => image.naturalWidth > 0),
    labels: all('.figures tbody th').map(cell => cell.textContent),
    fits: page.documentElement.scrollWidth <= page.documentElement.clientWidth})"></iframe>"""


@pytest.fixture(scope="module")
def odd():
    return dr.bootstrap(pd.DataFrame(np.eye(20)[:, :5], columns=ODD_NAMES), "mean", resamples=200, engine=HERE)


def pictures(page):
    encoded = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [ElementTree.fromstring(base64.b64decode(each)) for each in encoded]


@pytest.mark.parametrize("name", [name for name in dr.__all__ if name.endswith(("Result", "Estimate"))])
@pytest.mark.slow
def test_report_is_whole_and_self_contained(every_result, name, tmp_path):
    result = next(each for each in every_result if isinstance(each, getattr(dr, name)))
    path = result.report(str(tmp_path / "report.html"))
    page = path.read_text(encoding="utf-8")
    assert list(tmp_path.iterdir()) == [path]
    reported = [plot for plot in plots_of(result).values() if plot.reported(result)]
    assert len(pictures(page)) == len(reported) == len(re.findall(r"\b(?:src|href)=", page))
    assert "<script" not in page and len(page) < 1e6
    figure = format_number(result.summary().select_dtypes("float").iloc[0, 0])
    facts = [result.title, *result.notes(), figure, str(result.run), dr.__version__, sklearn.__version__]
    assert [fact for fact in facts if fact not in html.unescape(page)] == []
    assert not plt.get_fignums()


def test_names_stay_text_in_pictures(odd, tmp_path):
    (picture,) = pictures(odd.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert {*ODD_NAMES[1:4], "a b"} <= set(picture.itertext())


@pytest.mark.slow
def test_long_table_says_that_it_is_cut(tmp_path):
    result = dr.bootstrap(np.random.default_rng(0).normal(size=(9, 1_200)), "mean", resamples=50, engine=HERE)
    assert "The first 1,000 of 1,200 rows" in result.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_failed_draws_are_listed(tmp_path):
    class Fails(DummyRegressor):
        def fit(self, X, y):
            if 3 not in y:
                raise RuntimeError("<b>no three</b>")
            return super().fit(X, y)

    y = np.arange(8.0)
    with pytest.warns(dr.ResamplingWarning):
        result = dr.loocv(Fails(), y[:, None], y, engine=dr.Engine(workers=1, on_error="skip"))
    page = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Draw 3 failed" in page and "&lt;b&gt;no three" in page


@pytest.mark.parametrize("name", ["", "absent/report.html"])
def test_path_must_be_a_file_in_a_folder(odd, tmp_path, name):
    with pytest.raises(ValueError, match="folder that exists"):
        odd.report(tmp_path / name)


@pytest.mark.slow
def test_needs_neither_a_display_nor_pyplot(tmp_path):
    code = (
        "import sys, daskresample as dr\n"
        "dr.jackknife([1, 2, 4], 'mean').report('report.html')\n"
        "print('matplotlib.pyplot' in sys.modules)"
    )
    environment = os.environ | {"MPLBACKEND": "TkAgg", "DISPLAY": ""}
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True) == "False\n"


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: see .ci/system-packages")
@pytest.mark.slow
def test_browser_shows_the_pictures_and_the_names_as_text(odd, tmp_path):
    odd.report(tmp_path / "report.html")
    (tmp_path / "inspector.html").write_text(INSPECTOR)
    command = [CHROMIUM, *HEADLESS.split(), f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files"]
    command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    dom = subprocess.run(
        [*command, "--dump-dom", (tmp_path / "inspector.html").as_uri()], capture_output=True, check=True, timeout=120
    ).stdout.decode()
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen == {"title": odd.title, "scripts": 0, "drawn": [True], "labels": ODD_NAMES, "fits": True}


@pytest.mark.parametrize(
    ("case", "axes"),
    [
        ("folds", [2, 1]),
        ("scores", [2]),
        ("scores of one model", [2]),
        ("a metric without fold scores", [2, 1]),
        ("mean", [1]),
        ("model", [1]),
        ("two targets", []),
    ],
)
@pytest.mark.slow
def test_each_metric_has_its_axis_and_no_chart_only_repeats_the_summary(results, case, axes, tmp_path):
    drawn = pictures(results(case).report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert [sum(part.get("id", "").startswith("axes") for part in each.iterfind("*/*")) for each in drawn] == axes
