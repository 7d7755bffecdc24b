"""The report, as text and in a browser."""

import base64
import hashlib
import html
import json
import re
import shutil
from pathlib import Path

import pytest
from running import run, write

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
MARKUP = '</td><script>document.title = "ran"</script>'

# Clicks as a reader would, and leaves what it sees in the title.
READER = """
const row = (number) => [...document.querySelectorAll("tr")].find(
    (each) => each.firstElementChild.textContent == number);
const opened = (target) => {
    target.dispatchEvent(new MouseEvent("click", {bubbles: true}));
    return document.getElementById("proof").innerText;
};
document.title = JSON.stringify({
    title: document.title,
    scripts: document.scripts.length,
    code: row(8).querySelector(".code").textContent,
    decisions: row(6).innerText,
    loop: row(5).innerText,
    taped: opened(row(6).querySelector(".chip.taped")),
    inactive: opened(row(7).querySelector(".chip.inactive")),
    link: opened(document.querySelector(".link.modification")),
    joins: [...document.querySelectorAll("figure div")].map(
        (each) => [each.firstChild.textContent, each.querySelectorAll(".join").length]),
});
"""


@pytest.fixture
def page(model, gradalog):
    gradalog("report", "s").succeeded()
    return Path("report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")
def test_a_click_opens_a_proof_in_chromium(page, tmp_path):
    digest = base64.b64encode(hashlib.sha256(READER.encode()).digest()).decode()
    page = page.replace("script-src ", f"script-src 'sha256-{digest}' ", 1)
    write("read.html", page.replace("</body>", f"<script>{READER}</script></body>"))
    dom = run(
        BROWSER, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
        "--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom",
        (tmp_path / "read.html").as_uri(),
    ).succeeded().out  # fmt: skip
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", dom)[1]))
    assert (seen["title"], seen["scripts"]) == ("decay: gradalog report", 3)
    assert MARKUP in seen["code"]
    assert re.search(r"(?s)active.*double.*taped: load of x\[\].*8 B", seen["decisions"])
    assert re.search(r"\d+ B/iteration", seen["loop"])
    assert re.search(r'(?s)taped\("%\w+", "overwritten"\).*rules/\S+\.dl:\d+', seen["taped"])
    assert seen["taped"].startswith("x[i] on line 6 is saved on the tape.")
    assert re.match(r"(?s)rate\[i\] on line 7 has no derivative.*\nno active\(", seen["inactive"])
    assert seen["link"].startswith("chain_link(")
    assert seen["joins"][0] == ["before", 0]
    assert seen["joins"][1][0] == "after"
    assert seen["joins"][1][1] > 0


def test_the_page_is_self_contained(page):
    assert not re.search(r"\b(src|href)=|url\(|@import", page)
    assert "default-src 'none'" in page
    assert MARKUP in html.unescape(page)
    assert MARKUP not in page


def test_names_stay_text_and_a_refusal_is_shown(gradalog):
    name = "</script><img src=x>&"
    write(
        "in.ll",
        f'declare double @"{name}"(double)\n'
        f'define double @f(double %"<b>") {{\n%"<i>" = call double @"{name}"(double %"<b>")\n'
        'ret double %"<i>"\n}\n',
    )
    gradalog("report", "in.ll", "--function", "f", "-o", "f.html").succeeded()
    page = Path("f.html").read_text(encoding="utf-8")
    assert re.search(rf'class="message refusal"[^>]*>[^<]*{re.escape(html.escape(name))}', page)
    assert not re.search("<img|<i>|<b>", page)
    assert page.count("</script>") == 2


def test_the_sources_may_be_elsewhere_or_gone(model, gradalog):
    Path("away").mkdir()
    shutil.move("model.c", "away")
    gradalog("report", "s", "-o", "without.html").succeeded()
    gradalog("report", "s", "-o", "with.html", "--sources", "away").succeeded()
    assert "taped: load of x[]" in Path("without.html").read_text(encoding="utf-8")
    assert "sqrt(rate[i])" in Path("with.html").read_text(encoding="utf-8")


def test_it_replaces_nothing_but_a_page(model, gradalog):
    gradalog("report", "s", "-o", "model.c").refused(r"must end in \.html")
    write("old.html", "kept")
    gradalog("report", "absent", "-o", "old.html").refused("absent")
    assert Path("old.html").read_text() == "kept"
