from bs4 import BeautifulSoup

from core.hubctl_wheel import current_wheel
from tests.support.node import web


def test_a_stranger_gets_lines_to_paste_and_the_wheel_that_any_node_would_build(hub):
    page = BeautifulSoup(web().get(f"{hub.url}/download/").text, "html.parser")

    url = hub.url + page.select_one("a[href$='.whl']")["href"]

    assert [each.text for each in page.select("pre")][:2] == [f"uv tool install {url}", f"pipx install --force {url}"]
    assert web().get(url).content == current_wheel().content
    assert web().get(url.replace("+h", "+h0"), allow_redirects=False).status_code == 404
