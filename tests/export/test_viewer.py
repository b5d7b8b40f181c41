"""The page in a real browser. What it shows is read from screenshots."""

import dataclasses
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from small_model import MARKUP, make_model

import outvote as ov

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

PHONE, LAPTOP = (390, 720), (1280, 800)
LEFT_OUT = "100_7110 (copy).JPG"
MODEL = dataclasses.replace(make_model(), left_out={LEFT_OUT: "It shares too few matches with the others. " * 3})
REFERENCE = ov.reconstruction.Georeference("gps", (47.0, 8.0, 400.0), "EPSG:32632", {"c.jpg": (0.1, 0, 0)}, ())
COLOURS = {
    "red": lambda r, g, b: (r > 120) & (g < 20) & (b < 20),
    "blue": lambda r, g, b: (r < 20) & (g < 20) & (b > 120),
    "square": lambda r, g, b: (r + b > 120) & (g < 20),
    "cameras": lambda r, g, b: (r > 130) & (g > 90) & (r > b + 70),
    "marks": lambda r, g, b: (r < 90) & (g > 200) & (b > 230),
}


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def visit(browser, tmp_path):
    contexts, errors, requests = [], [], []

    def open_page(size=(700, 420), model=MODEL, prelude=""):
        ov.export.write_viewer(tmp_path / "index.html", model)
        viewport = {"width": size[0], "height": size[1]}
        contexts.append(browser.new_context(viewport=viewport, has_touch=size == PHONE, offline=True))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.add_init_script(prelude)
        page.goto((tmp_path / "index.html").as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors and all(url.startswith(tmp_path.as_uri()) for url in requests)


def find(page, colour):
    """The places (x, y) of that colour in the picture."""
    page.wait_for_selector("#problem", state="hidden")
    page.evaluate("new Promise(requestAnimationFrame)")
    shot = Image.open(io.BytesIO(page.screenshot(clip=page.locator("canvas").bounding_box()))).convert("RGB")
    return np.argwhere(COLOURS[colour](*np.moveaxis(np.asarray(shot).astype(int), 2, 0)))[:, ::-1]


def touch(page, starts, ends):
    session = page.context.new_cdp_session(page)
    for step, places in enumerate(np.linspace(starts, ends, 5)):
        points = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(places.tolist())]
        session.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@pytest.mark.parametrize("size", [PHONE, LAPTOP, (720, 390)])
def test_the_opening_view_shows_the_whole_model_and_its_cameras(visit, size):
    page = visit(size)
    red, blue, cameras = (find(page, colour) for colour in ("red", "blue", "cameras"))
    assert min(len(red), len(blue)) > (5000 if size == LAPTOP else 1000)
    assert red[:, 1].mean() < blue[:, 1].mean() and len(cameras) > 100
    box, everything = page.locator("canvas").bounding_box(), np.vstack([red, blue, cameras]) + 0.5
    shares = everything / (box["width"], box["height"])
    assert shares.min() > 0.03 and shares.max() < 0.97 and np.ptp(shares, axis=0).max() > 0.8


def test_one_finger_turns_and_two_zoom_and_pan(visit):
    page = visit(PHONE)
    whole = find(page, "square")
    touch(page, [(115, 216), (275, 216)], [(155, 216), (235, 216)])
    small = find(page, "square")
    assert len(small) < 0.5 * len(whole)
    touch(page, [(150, 200), (240, 200)], [(190, 260), (280, 260)])
    moved = find(page, "square")
    assert moved.mean(axis=0) - small.mean(axis=0) == pytest.approx((40, 60), abs=15)
    assert len(moved) == pytest.approx(len(small), rel=0.1)
    touch(page, [(50, 200)], [(300, 200)])
    assert np.ptp(find(page, "square")[:, 0]) < 0.7 * np.ptp(moved[:, 0])


def test_the_wheel_zooms_by_how_far_it_goes_and_one_click_resets(visit):
    page = visit()
    whole = find(page, "square")
    page.mouse.move(200, 200)
    for _ in range(20):
        page.mouse.wheel(0, 2)
    assert 0.9 * len(whole) < len(find(page, "square")) < len(whole)
    page.mouse.wheel(0, 800)
    assert len(find(page, "square")) < 0.4 * len(whole)
    page.get_by_text("Reset view").click()
    assert np.array_equal(find(page, "square"), whole)


def test_the_keyboard_moves_the_view_and_the_model_shows_from_behind(visit):
    page = visit()
    whole = find(page, "square")
    page.keyboard.press("Shift+ArrowRight")
    assert find(page, "square")[:, 0].mean() > whole[:, 0].mean() + 10
    page.keyboard.press("-")
    assert len(find(page, "square")) < 0.9 * len(whole)
    for _ in range(26):  # half a turn
        page.keyboard.press("ArrowLeft")
    assert len(find(page, "square")) > 2000
    page.keyboard.press("Home")
    assert np.array_equal(find(page, "square"), whole)


def test_a_camera_and_its_row_are_marked_together(visit):
    page = visit()
    cameras, row = find(page, "cameras"), page.locator("[aria-current=true] button")
    rightmost = cameras[cameras[:, 0].argmax()]
    assert not len(find(page, "marks"))
    page.mouse.click(*rightmost.tolist())
    assert row.all_inner_texts() == [max(MODEL.views, key=lambda view: view.center[0]).name]
    assert np.linalg.norm(find(page, "marks") - rightmost, axis=1).max() < 80
    page.get_by_role("button", name=MARKUP).press("Enter")
    assert row.all_inner_texts() == [MARKUP]
    # The square is 2 wide and 4 away from a focal length of 500, and the marked frame is 640 wide.
    assert np.ptp(find(page, "square")[:, 0]) / np.ptp(find(page, "marks")[:, 0]) == pytest.approx(250 / 640, abs=0.01)


def test_boxes_and_picture_agree_after_going_back(visit, tmp_path):
    page = visit()
    page.get_by_label("mesh").uncheck()
    assert not len(find(page, "square"))
    (tmp_path / "other.html").write_text("Elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert (len(find(page, "square")) > 0) == page.get_by_label("mesh").is_checked()


def test_names_stay_text_and_on_one_line(visit):
    page = visit(PHONE)
    assert page.locator("#views button").all_inner_texts() == [view.name for view in MODEL.views]
    name = page.get_by_text(LEFT_OUT)
    assert name.bounding_box()["height"] < 25 and name.evaluate("name => name.scrollWidth <= name.clientWidth")


def test_without_webgl_the_page_says_so_and_keeps_its_report(visit):
    page = visit(prelude="HTMLCanvasElement.prototype.getContext = () => null")
    page.get_by_role("button", name="c.jpg").click()
    page.locator("canvas").dblclick(position={"x": 20, "y": 20})
    assert "WebGL 2 is missing" in page.get_by_role("alert").inner_text()


def test_lost_graphics_are_reported_and_come_back(visit):
    page = visit()
    whole = find(page, "square")
    page.evaluate("loser = document.querySelector('canvas').getContext('webgl2').getExtension('WEBGL_lose_context')")
    page.evaluate("loser.loseContext()")
    page.get_by_text("stopped the graphics").wait_for()
    page.evaluate("loser.restoreContext()")
    assert np.array_equal(find(page, "square"), whole)


def test_a_double_click_centres_on_that_spot(visit):
    page = visit()
    square, box = find(page, "square"), page.locator("canvas").bounding_box()
    page.mouse.dblclick(*square[square.sum(axis=1).argmin()].tolist())
    square = find(page, "square")
    assert square[square.sum(axis=1).argmin()] == pytest.approx((box["width"] / 2, box["height"] / 2), abs=4)


def test_a_model_in_metres_can_be_measured(visit):
    assert visit().get_by_text("Measure").is_hidden()
    page = visit(model=dataclasses.replace(MODEL, georeference=REFERENCE))
    square = find(page, "square")
    page.get_by_text("Measure").click()
    for corner in (square @ (1, -1)).argmin(), (square @ (1, -1)).argmax():
        page.mouse.click(*square[corner].tolist())
    length, unit = page.locator("output").inner_text().split()
    assert float(length) == pytest.approx(8**0.5, abs=0.05) and unit == "m" and len(find(page, "marks")) > 200
