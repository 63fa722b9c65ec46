import base64
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

import mmlseq
from mmlseq.report.findings import findings
from mmlseq.report.subject import Rows, Subject
from tests.cli_runner import run
from tests.walk import fitted_walk, walk_rows


def drawings(page):
    return [ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2])) for image in page("img")]


def test_the_page_has_every_section_and_needs_no_other_file():
    page = BeautifulSoup(mmlseq.report_html(fitted_walk(), walk_rows()), "html.parser")
    sections = ["Findings", "Data", "Classes", "Attributes", "Transitions", "Memberships", "Checks", "Message"]
    assert [h.text for h in page("h2")] == sections
    assert len(page.select("#classes tbody tr")) == 2 and len(drawings(page)) == 11
    assert f"{fitted_walk().message_length.total:,.1f} nits" in page.text
    assert not page(["script", "link"]) and all(link["href"].startswith("#") for link in page("a"))


def test_names_and_symbols_stay_text():
    name, symbols = '"><i>x</i> & y', ["<i>a</i>", "$b^$"]
    parameters = {name: {"probabilities": np.eye(2) * 0.8 + 0.1}}
    model = mmlseq.Model.from_parameters({name: mmlseq.Categorical(symbols)}, parameters, initial=[0.5, 0.5])
    page, cell = (BeautifulSoup(h, "html.parser") for h in (mmlseq.report_html(model, title=name), model._repr_html_()))
    for html in (page, cell):
        assert not html("i") and name in html.table.text and symbols[0] in html.table.text
    assert page.h1.text == name and page.img["alt"].startswith(name)
    assert {name, *symbols} <= {text.strip() for text in drawings(page)[0].itertext()}


def opening(table, **keywords):
    model = mmlseq.fit(table, {"x": mmlseq.Gaussian()}, **keywords)
    return BeautifulSoup(findings(Subject(model, Rows(table, None, None))), "html.parser").text


def test_the_findings_of_a_right_model():
    levels = 10.0 * (np.random.default_rng(1).random(800) < 0.25)
    text = opening(pd.DataFrame({"x": np.random.default_rng(0).normal(levels).round(2)}))
    assert f"Class 1 has {levels.mean() / 10:.0%} of the rows: x high at " in text
    assert "The count is clear" in text and "For 100% of the rows" in text and "The checks find no" in text


def test_the_findings_admit_a_poor_count_memory_and_extremes():
    noise = np.random.default_rng(0).standard_t(2, 801)
    text = opening(pd.DataFrame({"x": (noise[1:] + noise[:-1]).round(2)}), n_classes=1)
    assert (
        "More than 1 class would shorten" in text
        and "depend on the row before" in text
        and "extreme values of x" in text
    )


def test_the_command_draws_a_map_and_a_time_axis_from_a_file_with_decimal_commas(tmp_path):
    fitted_walk().save(tmp_path / "m.json")
    rows = walk_rows().assign(East=np.arange(300) / 4, North=0.5, Year=1700 + np.arange(300))
    rows.to_csv(tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    files = tmp_path / "m.json", tmp_path / "rows.csv"
    page = BeautifulSoup(run("report", *files, "--track", "east,north", "--time", "year").out, "html.parser")
    timeline, track = ({text.strip() for text in drawing.itertext()} for drawing in drawings(page)[:2])
    assert {"Year", "1800"} <= timeline and {"east", "north"} <= track
    assert "two columns" in run("report", *files, "--track", "east", status=2).err


def test_a_report_on_regimes_lists_their_visits(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(8 * random.integers(2, size=600) + np.repeat([0, 40, 0], 200)).round(1)})
    regimes = mmlseq.fit_regimes(table, {"x": mmlseq.Gaussian()}, n_regimes=2)
    page = BeautifulSoup(mmlseq.report_html(regimes, table), "html.parser")
    assert "Regime 1 has 33% of the rows, in visits of about 200 rows: x high" in page.text
    visits = [[cell.text for cell in row("td")] for row in page.select("#visits tbody tr")]
    assert visits == [["0", "0", "199", "200"], ["1", "200", "399", "200"], ["0", "400", "599", "200"]]
    regimes.save(tmp_path / "r.json")
    assert "2 regimes" in run("report", tmp_path / "r.json").out


def test_a_report_gives_a_covariate_s_slope_with_its_interval():
    random = np.random.default_rng(0)
    heat = random.normal(size=300).round(1)
    table = pd.DataFrame({"x": random.normal(2 * heat).round(2), "heat": heat})
    model = mmlseq.fit(table, {"x": mmlseq.Gaussian(given=["heat"])}, n_classes=1)
    section = BeautifulSoup(mmlseq.report_html(model, table), "html.parser").select_one("#covariates")
    row = next(row for row in section.select("tbody tr") if row.td.text == "heat")
    low, high = (float(cell.text) for cell in row("td")[-2:])
    assert section.img and 1.7 < low < 2 < high < 2.3
