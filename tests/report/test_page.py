import base64
from xml.etree import ElementTree

import numpy as np
from bs4 import BeautifulSoup

import mmlseq
from tests.walk import fitted_walk, walk_rows


def drawings(page):
    return [ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2])) for image in page("img")]


def test_the_page_has_every_section_and_needs_no_other_file():
    page = BeautifulSoup(mmlseq.report_html(fitted_walk(), walk_rows()), "html.parser")
    assert [h.text for h in page("h2")] == ["Classes", "Attributes", "Transitions", "Memberships", "Message"]
    assert len(page.select("#classes tbody tr")) == 2 and len(drawings(page)) == 9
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
