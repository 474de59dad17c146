"""The leaderboard's page, as a reader meets it in Chromium with no network."""

import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from leaderboard.ranking import entries
from leaderboard.ranking.suite import FRONTIER_V0, FRONTIER_V1, STANDARD
from leaderboard.reports.page import to_html
from leaderboard.reports.publish import folders, summarise

pytestmark = pytest.mark.full
RESULTS = entries.PUBLISHED
HOSTILE = "=</script><img src=x onerror=alert(1)> &show=a#b,c+d%20"
PHONE, DESK = 390, 1200
ALONE = {"policy": "kernel-ucb", "parameters": {"beta": 1.0}, "reads_messages": False}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on the PATH"
    flags = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        arguments = [f"--disable-{flag}" for flag in flags]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def visit(browser):
    """Opens a file. Afterwards, it must have raised nothing and fetched nothing else."""
    trouble, pages = [], []

    def visit(path, width=DESK, address="", **options):
        size = {"width": width, "height": 800}
        pages.append(page := browser.new_page(viewport=size, offline=True, **options))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
        page.on("request", lambda r: r.is_navigation_request() or trouble.append(r.url))
        page.goto(path.as_uri() + address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture
def site(publish, make_entry, frontier_entry, folder):
    """On standard-v0, where random's regret is 1,000, "best" and "twin" tie at 100."""
    wobble, skips = np.tile([0.9, 1.1], 10), dict.fromkeys(STANDARD.tasks[2:], "needs fixed arms")
    publish(
        make_entry("oracle", 50 * wobble, local=False),
        make_entry("best", 100 * wobble, messages=400, summary="Knows best."),
        make_entry("twin", 100 * wobble + np.tile([5, -4], 10), messages=400),
        make_entry("alone", 200 * wobble, **ALONE),
        make_entry(HOSTILE, 300 * wobble, summary=HOSTILE, parameters={"p": HOSTILE}),
        make_entry("counts", 600 * wobble, tasks=STANDARD.tasks[:2], skipped=skips),
        frontier_entry("alone", 200 * wobble[:10]),
        frontier_entry("best", 50 * wobble[:10]),
    )
    # Since "best" is given as the reader's own, the page opens on its suite.
    return write_page(folder / "index.html", entries.PUBLISHED / STANDARD.name / "2.json")


@pytest.fixture
def real():
    """The published page, which test_published.py holds to the entries."""
    return RESULTS.parent / "index.html"


def write_page(path, *given):
    summaries = summarise(given)
    path.write_text(to_html(summaries, folders(summaries), None), "utf-8")
    return path


def fragment(page):
    return page.url[page.url.index("#") :]


def in_view(page, selector):
    return -2 < page.locator(selector).bounding_box()["y"] < 700


def shown(page, selector):
    return page.locator(f"{selector}:visible").all_inner_texts()


def legend(page):
    return dict(zip(shown(page, "#legend .name"), shown(page, "#legend .value"), strict=True))


def state(page):
    """Returns what the menus say, what the charts and table say, and what is ticked."""
    ticked = [box.input_value() for box in page.locator("#choices :checked").all()]
    (task,) = {
        page.input_value("#task"),
        page.locator("section:visible").get_attribute("data-task"),
        *shown(page, "figcaption .task"),
    }
    assert shown(page, "h2")[0] == f"Ranking on {page.input_value('#suite')}"
    return page.input_value("#suite"), task, ticked


def test_it_names_the_winner_and_explains_itself(site, visit):
    page = visit(site)
    (verdict,) = shown(page, "p.verdict")
    assert verdict.startswith("best leads with a score of 0.900")
    assert verdict.endswith("50% of the regret of playing alone. It ties with twin.")
    headings = shown(page, ".ranking thead th")
    assert headings[2:6] == ["score", "share of playing alone", "share on real data", "messages"]
    rows = [row.split("\t") for row in shown(page, ".ranking tbody tr")]
    assert [(row[0], row[1], row[5]) for row in rows] == [
        ("best", "1-2", "400"),
        ("twin", "1-2", "400"),
        ("alone", "3", "reads none"),
        (HOSTILE, "4", "100"),
        ("random", "5", "reads none"),
        ("oracle", "ref", "100"),
        ("counts", "", ""),
    ]
    text = page.inner_text("body")
    for words in (
        "Group regret is",
        "Numbers sent counts",
        "intervals overlap can still differ",
        *(f"{track}: {STANDARD.about[track]}" for track in STANDARD.tracks),
        "best: Knows best.",
        "random: Any arm",
        "Skipped by counts: needs fixed arms",
    ):
        assert words in text
    page.get_by_role("link", name="counts").first.click()
    assert "flights-v0: needs fixed arms" in page.locator("details[open]").inner_text()


def test_the_tables_sort(site, visit):
    page = visit(site)
    names = ["oracle", "best", "twin", "alone", HOSTILE, "counts", "random"]
    for expected in (names, names[::-1]):
        page.get_by_role("button", name="K-armed").click()
        assert shown(page, ".ranking tbody th") == expected
    page.locator(".ranking:visible").get_by_role("button", name="place", exact=True).click()
    assert shown(page, ".ranking tbody th") == [*names[1:5], "random", "oracle", "counts"]


def test_each_tables_order_survives_a_reload_and_a_new_tab(site, visit):
    def orders(page):
        return [shown(page, f".{kind} tbody th") for kind in ("ranking", "results")]

    page = visit(site)
    at_first = orders(page)
    for kind, title in [("ranking", "policy"), ("ranking", "messages"), ("results", "regret")]:
        for _ in range(2):
            page.locator(f".{kind}:visible").get_by_role("button", name=title).click()
    chosen = orders(page)
    assert chosen[0] == ["best", "twin", HOSTILE, "oracle", "alone", "random", "counts"]
    assert chosen[1] == ["random", HOSTILE, "alone", "twin", "best", "oracle"]
    page.reload()
    assert orders(page) == orders(visit(site, address=fragment(page))) == chosen
    assert shown(page, "th[aria-sort=descending]") == ["messages", "group regret"]
    assert orders(visit(site, address="#ranking=gone&results=score")) != chosen
    page.goto(site.as_uri() + "#suite=standard-v0")
    assert orders(page) == at_first


def test_a_view_survives_leaving_back_and_reload_and_can_be_shared(site, visit):
    page = visit(site)
    first = state(page)
    assert first[:2] == ("standard-v0", "clusters-v0")
    page.select_option("#task", "reactions-v0")
    page.click("#none")
    page.locator("#choices").get_by_label(HOSTILE).check()
    page.get_by_role("link", name="Submit").click()
    view = ("standard-v0", "reactions-v0", [HOSTILE])
    page.goto("about:blank")
    page.go_back()
    assert state(page) == view
    page.reload()
    assert state(page) == view
    assert state(visit(site, address=fragment(page))) == view

    page.select_option("#suite", "frontier-v1")
    page.reload()
    assert state(page)[:2] == ("frontier-v1", "tuning-v0")
    page.go_back()
    assert state(page) == view
    page.go_back()  # The link to "Submit".
    page.go_back()
    assert state(page) == first
    assert state(visit(site, address="#suite=gone&task=%&traffic=x")) == first


def test_the_selection_stays_when_the_task_changes(site, visit):
    page = visit(site, address="#task=armed-v0")
    page.click("#none")
    assert (state(page)[2], legend(page)) == ([], {})
    mine = ["twin", "random", "counts"]
    for name in mine:
        page.locator("#choices").get_by_label(name).check()
    for task, drawn in [("line-v0", mine[:2]), ("opposites-v0", mine)]:
        page.select_option("#task", task)
        assert (state(page)[2], set(legend(page))) == (mine, set(drawn))
        assert page.locator("#curves g").count() == len(drawn)
    page.click("#all")
    assert len(legend(page)) == len(state(page)[2]) == 7


@pytest.mark.parametrize("means", ["pointer", "touch", "keyboard"])
def test_values_can_be_read_off_a_curve(site, visit, means):
    page = visit(site, PHONE, "#show=best&show=alone", has_touch=True)
    # s = 20 sqrt(20/19), and t is 2.093: the margin at 200 is 9.6.
    assert legend(page) == {"alone": "200 ± 10", "best": "100 ± 5"}
    middle = {"x": 200, "y": 100}
    if means == "pointer":
        page.click("#curves", position=middle)
    elif means == "touch":
        page.tap("#curves", position=middle)
    else:
        page.focus("#log")
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowLeft")
    page.mouse.move(0, 0)
    for opened in (page, visit(site, PHONE, fragment(page))):
        assert opened.inner_text("#at") == "5"
        assert legend(opened) == {"alone": "150 ± 7", "best": "75.0 ± 3.6"}


def test_a_pointer_that_crosses_the_chart_only_previews_a_round(real, visit):
    page = visit(real, address="#task=reactions-v1&at=regret")
    page.locator("#round").fill("8")
    at_90 = legend(page)
    page.hover("#curves", position={"x": 100, "y": 100})
    assert page.inner_text("#readout").startswith("Preview of round 10") and legend(page) != at_90
    assert (page.inner_text("#at"), page.input_value("#round")) == ("90", "8")
    page.hover("#drawn")
    assert (page.inner_text("#readout"), legend(page)) == ("Values at round 90", at_90)
    assert "round=90" in page.url


def test_a_finger_that_scrolls_over_the_chart_leaves_the_round(real, visit):
    address = "#task=reactions-v1&round=90&at=regret"
    page = visit(real, PHONE, address, has_touch=True, is_mobile=True)
    before = page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, y in [("Start", 250), ("Move", 245), ("Move", 200), ("Move", 120), ("End", None)]:
        points = [{"x": 100, "y": y}] if y else []
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_function("before => scrollY > before", arg=before)
    assert (page.inner_text("#at"), page.inner_text("#readout")) == ("90", "Values at round 90")
    assert "round=90" in page.url


@pytest.mark.parametrize("width", [PHONE, DESK])
def test_the_charts_stay_readable_with_every_entry_ticked(real, visit, width):
    page = visit(real, width, "#suite=standard-v0&task=linear-v0")
    page.click("#all")
    parts = ("#curves", "#readout", "#legend")
    chart, heading, key = (page.locator(part).bounding_box() for part in parts)
    assert heading["y"] - chart["y"] - chart["height"] < 40
    assert key["y"] + key["height"] - chart["y"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    def end(name):
        return page.locator(f"#curves [data-entry='{name}'] path").last.bounding_box()["y"]

    # Their regrets are about 70, 160 and 4,000.
    assert end("eager-kernel-ucb") - end("kernel-ucb") > 0.1 * chart["height"]
    assert chart["y"] < end("random") < end("kernel-ucb")

    rows = page.locator("#bars > div").all()
    boxes = [row.bounding_box() for row in rows]
    assert all(a["y"] + a["height"] <= b["y"] for a, b in pairwise(boxes))
    labels = {name: rest for name, *rest in (row.inner_text().split("\n") for row in rows)}
    assert labels.keys() == legend(page).keys()
    assert labels["kernel-ucb"] == ["reads none", "156"]
    assert labels["eager-kernel-ucb"] == ["51,204", "67.6"]


def test_two_entries_on_a_task_get_the_verdict_of_a_paired_t_test(real, visit):
    def regret(name):
        entry = entries.read_entry(RESULTS / FRONTIER_V1.name / f"{name}.json")
        return np.array(entry.tasks["tuning-v0"].regret)

    page = visit(real, PHONE, "#task=tuning-v0")
    alone, verdicts = regret("kernel-ucb"), []
    page.select_option("#other", "triggered-kernel-ucb")
    for name in ["adaptive-kernel-ucb", "eager-kernel-ucb", "random"]:
        page.select_option("#one", name)
        # The delta method's value on each seed, for a ratio of means.
        gain = regret("triggered-kernel-ucb") - regret(name)
        values = (gain.mean() + gain - gain.mean() / alone.mean() * alone) / alone.mean()
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        verdict, difference, *_ = shown(page, "#pairs .current td")
        assert verdict == ("ahead" if low > 0 else "behind" if high < 0 else "tie")
        numbers = [float(number) for number in difference.split("±")]
        assert numbers == pytest.approx([(low + high) / 2, (high - low) / 2], abs=5e-3)
        verdicts.append(verdict)
    assert verdicts == ["ahead", "tie", "behind"]
    assert shown(page, "#verdicts p")[1].startswith("On tuning-v0, random is clearly behind trig")
    page.select_option("#one", "ucb1")
    page.reload()
    assert "no verdict, since ucb1 did not run" in shown(page, "#verdicts p")[0]


def test_luck_that_cancels_between_tasks_gives_no_verdict(publish, make_entry, folder, visit):
    up, down = STANDARD.tracks["K-armed"]
    luck = np.tile([90, 110, 110, 90], 5)
    tasks = make_entry("a", luck, [up]).tasks | make_entry("a", 200 - luck, [down]).tasks
    lucky = make_entry("lucky", luck).model_copy(update={"tasks": tasks})
    publish(lucky, make_entry("steady", [102] * 20))
    page = visit(write_page(folder / "index.html"), address="#one=lucky&other=steady")
    (row,) = [row for row in shown(page, "#pairs tr") if row.startswith("K-armed")]
    # Each task's part has s = 0.005 sqrt(20/19), and t is 2.093: 0.0024 each, and 0.0034 for both.
    assert row.split()[1:5] == ["tie", "+0.00200", "±", "0.00340"]
    assert "root sum of squares" in page.inner_text("#method")


def test_a_reference_is_marked_everywhere_and_gets_no_verdict(site, visit):
    page = visit(site, address="#show=oracle&show=best&one=oracle&other=alone")
    for names in ["#choices span", "#legend .name", "#bars .name"]:
        assert "oracle (reference)" in shown(page, names)
    assert page.locator("#one :checked").inner_text() == "oracle (reference)"
    for one, other in [("oracle", "alone"), ("alone", "oracle")]:
        page.select_option("#one", one)
        page.select_option("#other", other)
        assert "oracle (reference)" in page.inner_text("#verdicts")
        assert "clearly" not in page.inner_text("#verdicts")
        assert set(shown(page, "#pairs td:nth-child(2)")) == {"none"}


def test_each_part_names_its_suite(site, visit):
    page = visit(site)
    for suite in ["frontier-v1", "standard-v0"]:
        page.select_option("#suite", suite)
        for heading in ["#tasks", "section h3", "#compare", "#entries"]:
            assert suite in shown(page, heading)[0]


def test_curves_that_hide_one_another_are_named(site, visit):
    page = visit(site, address="#show=best&show=alone&show=random")
    assert page.inner_text("#overlaps") == ""
    page.locator("#choices").get_by_label("twin").check()
    assert page.inner_text("#overlaps").startswith("The curves of best and twin overlap")


def test_a_tasks_leader_is_drawn_and_an_entry_keeps_its_look(real, visit):
    page = visit(real, address="#suite=frontier-v1&task=needles-v0")
    leader = shown(page, "section tbody th")[0]
    assert leader in legend(page)
    assert f"{len(legend(page))} of the 16 entries" in page.inner_text("#drawn")
    page.locator("#choices").get_by_label(leader, exact=True).uncheck()
    assert f"Its leader, {leader}, is not drawn" in page.inner_text("#drawn")

    def colours(address):
        (page := visit(real, address=address)).click("#all")
        lines = page.locator("#curves g").all()
        return {
            g.get_attribute("data-entry"): g.locator("polyline").get_attribute("stroke")
            for g in lines
        }

    armed = colours("#suite=standard-v0&task=armed-v0")
    assert len(set(armed.values())) == len(armed)
    assert colours("#suite=frontier-v1&task=private-v0") == armed


@pytest.mark.parametrize("width", [PHONE, DESK])
def test_a_link_or_a_copied_address_opens_the_same_place_in_a_new_tab(site, visit, width):
    page = visit(site, width, "#suite=frontier-v1")
    for name, place in [("best", "details[open]"), ("Submit", "#submit")]:
        link = page.get_by_role("link", name=name, exact=True).first
        opened = visit(site, width, link.get_attribute("href"))
        assert state(opened)[0] == "frontier-v1" and in_view(opened, place)
    assert state(visit(site, width, "#frontier-v1-best"))[0] == "frontier-v1"
    page.evaluate("byId('regret').scrollIntoView()")
    page.wait_for_url("**at=regret")
    assert in_view(visit(site, width, fragment(page)), "#curves")
    page.select_option("#task", "hidden-v0")
    page.evaluate("document.querySelector('section:not([hidden]) table').scrollIntoView()")
    page.wait_for_url("**at=table")
    opened = visit(site, width, fragment(page))
    assert state(opened)[1] == "hidden-v0" and in_view(opened, ".results:visible")
    assert not in_view(opened, "#curves")


def test_the_slider_keeps_its_round_and_reads_none_sorts_as_no_messages(real, visit):
    page = visit(real, address="#suite=standard-v0")
    page.locator("#round").fill("2")
    chosen = page.inner_text("#at")
    page.locator("#choices").get_by_label("random").check()
    assert (page.input_value("#round"), page.inner_text("#at")) == ("2", chosen)
    page.locator(".ranking:visible").get_by_role("button", name="messages").click()
    silent = ["reads none" in row for row in shown(page, ".ranking tbody tr")]
    assert silent == sorted(silent, reverse=True) and sum(silent) >= 4


def test_it_opens_on_frontier_v1_or_else_with_the_readers_entry_drawn(site, visit, make_entry):
    assert state(visit(write_page(site)))[0] == "frontier-v1"
    for tasks, opening in [(STANDARD.tasks, "clusters-v0"), (["geant-v0"], "geant-v0")]:
        entries.write_entry(make_entry("mine", [2000] * 20, tasks), mine := Path("mine.json"))
        page = visit(write_page(site, mine))
        assert state(page)[:2] == ("standard-v0", opening)
        assert "mine" in legend(page)
        assert (page.input_value("#one"), page.input_value("#other")) == ("mine", "best")


def test_a_withdrawn_suites_entry_has_no_interval_or_verdict(site, visit, make_entry):
    old = make_entry("old", [90, 110] * 5, FRONTIER_V0.tasks, suite=FRONTIER_V0.name)
    entries.write_entry(old, Path("old.json"))
    page = visit(write_page(site, Path("old.json")))
    assert "frontier-v0 is withdrawn" in shown(page, "p.verdict")[0]
    assert legend(page) == {"old": "100"}
    assert shown(page, ".results tbody tr") == ["old\t100\t100\t700\t0.50"]
    assert "±" not in page.inner_text("body")
    assert shown(page, "#compare") == shown(page, "#curves polygon") == []
    page.select_option("#suite", "standard-v0")
    assert shown(page, "#compare") == ["Compare two entries on standard-v0"]


def test_a_negative_regret_is_drawn_below_zero(publish, make_entry, folder, visit):
    publish(make_entry("ahead", [-450, -550] * 10))
    page = visit(write_page(folder / "index.html"))
    assert legend(page)["ahead"] == "-500 ± 24"
    zero = page.locator("#curves text").get_by_text("0", exact=True).first.bounding_box()
    end = page.locator("#curves [data-entry=ahead] path").last.bounding_box()
    assert end["y"] > zero["y"] + 50


def test_every_link_leads_somewhere_and_the_tables_need_no_script(real, visit):
    page = visit(real, java_script_enabled=False)
    links = page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))")
    ids = page.eval_on_selector_all("[id]", "nodes => nodes.map(node => '#' + node.id)")
    assert {"#install", "#verify", "#submit", "scores.csv"} <= set(links)
    assert [to for to in links if to not in ids and not (real.parent / to).is_file()] == []
    assert "eager-kernel-ucb" in shown(page, "tbody th")


def test_the_commands_that_it_prints_run(real, visit, command, monkeypatch):
    """test_submitting.py follows the steps of Submit."""
    monkeypatch.setattr(entries, "PUBLISHED", RESULTS)
    page = visit(real)
    install = page.inner_text("#installing").removesuffix(" && . .venv/bin/activate")
    assert f"{install} && " in (RESULTS.parents[1] / "README.md").read_text("utf-8")  # CI runs it.
    page.locator(".ranking:visible").get_by_role("link", name="kernel-ucb", exact=True).click()
    (leader,) = shown(page, ".verifying")
    again, check = shown(page, "[open] pre")[0].splitlines()
    for line in [f"{again} --seeds 1", *(f"{v} --reruns 1 --fresh 0" for v in (leader, check))]:
        program, *words = shlex.split(line)
        result = command(*words, "--task", "loans-v0", "--workers", "1")
        assert (program, result.exit_code) == ("coopenv", 0), line + result.output
