"""The player, and the timeline that follows and steers it."""

import pytest
import soundfile
from playwright.sync_api import expect

STRETCH = "#stretches button"


def player(page, field):
    return page.evaluate(f"document.getElementById('player').{field}")


def played(page):
    """The first and last second that sounded, once the player has paused."""
    page.wait_for_function("() => player.played.length && player.paused")
    return player(page, "played.start(0)"), player(page, "played.end(0)")


def x_at(page, time_s):
    box = page.locator("#timeline").bounding_box()
    return box["x"] + box["width"] * time_s / player(page, "duration")


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2


def opened(page, path):
    page.set_input_files("#file", path)
    expect(page.locator(STRETCH)).to_have_count(5)
    page.wait_for_function("() => player.readyState > 1")


def test_a_click_plays_its_stretch_under_a_playhead(page, recognizer, talk):
    stretch = list(recognizer.timeline(talk))[2]
    opened(page, talk)
    page.locator(".lane .best").nth(2).click()
    expect(page.locator(STRETCH).nth(2)).to_have_attribute("aria-current", "true")
    start_s, end_s = played(page)
    assert start_s == pytest.approx(stretch.start_s, abs=0.01)
    assert end_s == pytest.approx(stretch.end_s, abs=0.4)
    now_s = player(page, "currentTime")
    assert middle(page.locator("#playhead")) == pytest.approx(x_at(page, now_s), abs=4)


def test_the_axis_is_the_players_and_a_pause_plays_on(page, recognizer, talk):
    first = next(recognizer.timeline(talk))
    opened(page, talk)
    expect(page.locator("#axis span")).to_have_text(["0:00", "0:05", "0:10", "0:15"])
    assert middle(page.locator("#axis").get_by_text("0:10")) == pytest.approx(x_at(page, 10), abs=1)
    assert len(page.get_attribute("#contour", "d").split("L")) > 100
    page.mouse.click(x_at(page, first.end_s + 0.7), page.locator("#lanes").bounding_box()["y"] + 9)
    expect(page.locator(STRETCH).nth(1)).to_have_attribute("aria-current", "true")
    assert player(page, "played.start(0)") == pytest.approx(first.end_s + 0.7, abs=0.05)


def test_the_stretches_are_a_list_for_the_keyboard_and_a_screen_reader(page, recognizer, talk):
    stretches = list(recognizer.timeline(talk))
    opened(page, talk)
    listed = page.get_by_role("list", name="Stretches of speech")
    for s in stretches:
        name = f"Play 0:{int(s.start_s):02} to 0:{int(s.end_s):02}, {s.predicted}"
        expect(listed.get_by_role("button", name=name)).to_have_count(1)
    page.locator(STRETCH).first.press("Tab")
    page.keyboard.press("Space")
    assert played(page) == pytest.approx((stretches[1].start_s, stretches[1].end_s), abs=0.4)
    expect(page.locator(STRETCH).nth(1)).to_be_focused()


def test_seeking_away_from_a_stretch_plays_on(page, talk):
    opened(page, talk)
    page.locator(STRETCH).first.click()
    page.wait_for_function("() => player.played.length && !player.seeking")
    page.evaluate("player.currentTime = 10; player.play()")
    page.wait_for_function("() => player.currentTime > 10.3")
    assert not player(page, "paused")


@pytest.mark.parametrize(("name", "subtype"), [("a.aiff", "PCM_24"), ("a.wav", "IMA_ADPCM")])
def test_the_player_plays_what_the_browser_cannot_decode(page, talk, tmp_path, name, subtype):
    soundfile.write(tmp_path / name, *soundfile.read(talk), subtype)
    opened(page, tmp_path / name)
    assert player(page, "duration") == pytest.approx(soundfile.info(tmp_path / name).duration)
    page.locator(STRETCH).last.click()
    page.wait_for_function("() => player.played.length && player.played.start(0) > 12")
