from xml.etree import ElementTree

import numpy as np

import outvote as ov
from outvote.fitting.display import fit_as_html


def test_a_fit_is_a_table_in_which_text_stays_text():
    line = ov.Line([512345.678, 0], [0, 1])
    fit = ov.Fit("ok", "<script>&", ov.LinePair(line, line), np.array([0.0, 9.0]), 1.0, 0.25, 32, 0.99)
    page = ElementTree.fromstring(f"<div>{fit_as_html(fit)}</div>")
    rows = {row[0].text: row[1].text for row in page.iter("tr")}
    assert page[0].text == "<script>&" and rows["second point"] == "512345.678  0" and rows["inliers"] == "1 of 2"
