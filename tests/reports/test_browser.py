import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.reports.conftest import FORMATS, FORMULA, SCRIPT, WORDS

MEASURE = """() => ({
    overflow: document.documentElement.scrollWidth - innerWidth,
    scripts: document.querySelectorAll("script").length,
    charts: [...document.querySelectorAll("figure svg")].map(svg => {
        const card = svg.closest("figure").getBoundingClientRect(), texts = [...svg.querySelectorAll("text")];
        const boxes = texts.map(text => text.getBoundingClientRect());
        const sizes = texts.map(text => parseFloat(getComputedStyle(text).fontSize));
        return {
            marks: svg.querySelectorAll("path, use").length,
            smallest: Math.min(...sizes) * svg.getScreenCTM().a,
            inside: boxes.every(box => box.left >= card.left && box.right <= card.right),
            labels: texts.map(text => text.textContent),
        };
    }),
})"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize(
    ("name", "charts", "texts", "labels"),
    [
        ("reports/index.html", 12, [*WORDS, *FORMATS.values()], ["=$x_1$ & 50%", "聞き取り"]),
        ("learner.html", 3, [SCRIPT, "聞き取り"], ["聞き取り", "all skills as one"]),
        ("reports/study/index.html", 10, FORMATS.values(), ["vpdm_semantic"]),
    ],
)
@pytest.mark.slow
def test_a_page_is_legible_offline_and_names_stay_text(browser, awkward_study, width, name, charts, texts, labels):
    check_page(browser, awkward_study.root / name, width, charts, texts, labels)


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.slow
def test_so_are_a_class_and_the_served_model_with_its_groups(browser, watched, width):
    check_page(browser, watched.root / "class.html", width, 1, [*WORDS, "nobody"], ["words known"])
    check_page(browser, watched.home.reports / "index.html", width, 16, [f"By {FORMULA}", "Alerts: "], ["promised"])


def check_page(browser, file, width, charts, texts, labels):
    page = browser.new_context(viewport={"width": width, "height": 800}, offline=True).new_page()
    url, events = file.as_uri(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.goto(url)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    found, body = page.evaluate(MEASURE), page.inner_text("body")

    assert events == [url]
    assert (found["overflow"], found["scripts"], len(found["charts"])) == (0, 0, charts)
    for chart in found["charts"]:
        assert chart["marks"] > 5 and chart["smallest"] >= 8.5 and chart["inside"], chart
    assert set(labels) <= {label for chart in found["charts"] for label in chart["labels"]}
    assert [text for text in [*texts, "Simulated data"] if text not in body] == []
