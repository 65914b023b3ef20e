import base64
import io
from dataclasses import replace

import pytest
from PIL import Image as Pillow

from core.outbound import default_egress
from formats.manifests.definition import Definition
from packages.icons import discovery
from packages.icons.discovery import Image, find_icon, websites
from packages.icons.downloads import favicon_of, image_at
from packages.icons.images import checked_image
from tests.support.certificates import server_tls
from tests.support.loopback import LoopbackServer
from tests.support.ports import free_port


def picture(kind="PNG", size=(32, 32), mode="RGB"):
    file = io.BytesIO()
    Pillow.new(mode, size).save(file, kind)
    return file.getvalue()


def svg(inside="", attributes=""):
    names = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {names} {attributes}>{inside}<path d="M0 0h9v9z"/></svg>'.encode()


PNG, ICO = picture(), picture("ICO")


def website(pages, tls=True):
    """A page is its bytes, or the URL that it redirects to."""

    def handle(visit):
        page = pages.get(visit.path)
        if isinstance(page, str):
            return visit.answer(302, headers={"Location": page})
        return visit.answer(200 if page else 404, page or b"", {"Content-Type": "text/plain"})

    return LoopbackServer(handle, server_tls() if tls else None)


def find(site, icon="", icon_file=None):
    return find_icon(Definition("x", f"{site.origin}/mcp", icon=icon), icon_file, default_egress())


def test_the_packages_file_comes_first_and_nothing_is_fetched():
    with website({"/favicon.ico": ICO}) as site:
        assert find(site, "logo.png", PNG) == Image(PNG, "image/png")
    assert site.seen == []


def test_an_icon_url_is_followed_and_told_by_its_content():
    with website({"/logo.svg": "/real", "/real": PNG, "/favicon.ico": ICO}) as site:
        assert find(site, f"{site.origin}/logo.svg") == Image(PNG, "image/png")


def test_an_unusable_icon_gives_way_to_the_favicon():
    with website({"/favicon.ico": ICO}, tls=False) as site:
        assert find(site, "logo.png", b"not a picture") == Image(ICO, "image/x-icon")


def test_a_plain_http_icon_is_not_fetched_and_no_favicon_is_no_icon():
    with website({"/logo.png": PNG}, tls=False) as site:
        assert find(site, f"{site.origin}/logo.png") is None
    assert not site.saw("logo.png")


def test_a_host_that_never_finishes_is_given_up_on(monkeypatch):
    def stall(visit):
        visit.begin_stream("image/png")
        visit.wait_until_the_caller_leaves()

    monkeypatch.setattr(discovery, "SECONDS_FOR_EACH_SOURCE", 1)
    with LoopbackServer(stall) as site:
        assert find(site) is None


def test_the_icon_that_a_home_page_names_goes_before_favicon_ico():
    page = b'<![odd]><link rel="icon" href="gone.png"><LINK REL="Shortcut Icon" href="i.png?v=1&amp;w=2">'
    with website({"/": "/en/", "/en/": page, "/en/i.png?v=1&w=2": PNG, "/favicon.ico": ICO}) as site:
        assert favicon_of(site.origin, default_egress()) == (PNG, "image/png")


def test_dead_forbidden_downgraded_and_looping_hosts_give_nothing():
    egress = default_egress()
    with website({"/i": PNG}, tls=False) as plain, website({"/down": f"{plain.origin}/i", "/loop": "/loop"}) as site:
        assert image_at(f"{site.origin}/i", replace(egress, allow=())) is None
        assert site.seen == []
        for url in [f"{site.origin}/down", f"{site.origin}/loop", f"https://127.0.0.1:{free_port()}/"]:
            assert image_at(url, egress) is None
    assert plain.seen == []


def test_a_download_may_be_512_kb_and_no_more():
    largest = PNG.ljust(512 * 1024, b"\0")
    with website({"/a": largest, "/b": largest + b"\0"}) as site:
        assert image_at(f"{site.origin}/a", default_egress()) == (largest, "image/png")
        assert image_at(f"{site.origin}/b", default_egress()) is None


@pytest.mark.parametrize(
    ("url", "origins"),
    [
        ("https://mcp.acme.test/mcp", ["https://mcp.acme.test", "https://acme.test"]),
        ("http://mcp.api.acme.test:8080/", ["https://mcp.api.acme.test", "https://acme.test"]),
        ("https://acme.hosting.test/mcp", ["https://acme.hosting.test"]),
        ("https://mcp.test/", ["https://mcp.test"]),
        ("http://127.0.0.1:81/mcp", ["http://127.0.0.1:81"]),
        ("https://mcp.linear.example/mcp", []),
    ],
)
def test_a_favicon_is_looked_for_at_the_origin_and_at_a_service_names_parent(url, origins):
    assert websites(url) == origins


@pytest.mark.parametrize(
    ("kind", "content_type"),
    [("PNG", "image/png"), ("ICO", "image/x-icon"), ("WEBP", "image/webp"), ("JPEG", "image/jpeg")],
)
def test_each_format_is_known_by_its_content(kind, content_type):
    assert checked_image(picture(kind)) == (picture(kind), content_type)


def test_a_picture_may_have_4096_by_4096_pixels_and_no_more():
    assert checked_image(picture(size=(4096, 4096), mode="1"))
    assert checked_image(picture(size=(4097, 4096), mode="1")) is None


@pytest.mark.parametrize(
    "content",
    [
        b"",
        picture("GIF"),
        PNG[:45],
        b"<html><body/></html>",
        b'<!DOCTYPE svg [<!ENTITY a "b">]>' + svg("<text>&a;</text>"),
        b'<svg><image href="https://other.example/a.png"/></svg>',
        b'<?xml version="1.0" encoding="nope"?>' + svg(),
        svg("<g>" * 5000 + "</g>" * 5000),
    ],
    ids=range(8),
)
def test_anything_else_is_no_icon(content):
    assert checked_image(content) is None


@pytest.mark.parametrize(
    "content",
    [
        svg("<script>evil()</script>"),
        svg(attributes='onload="evil" ONCLICK="evil" xml:base="https://evil.example/"'),
        svg('<a xlink:href="javascript:evil"><rect/></a>'),
        svg('<foreignObject><iframe xmlns="http://www.w3.org/1999/xhtml" src="//evil.example"/></foreignObject>'),
        svg('<image href="https://evil.example/a.png"/><use xlink:href="//evil.example/a.svg#b"/>'),
        svg('<image href="data:image/svg+xml,evil"/><image href="data:image/png;base64,evil"/>'),
        svg('<set attributeName="href" to="javascript:evil"/><filter><feImage href="//evil.example"/></filter>'),
        svg('<style>@IMPORT "//evil.example";</style><style>@imp<g/>ort "//evil.example";</style>'),
        svg(r"<style>a{fill:u\72l(//evil.example)}</style><style>a{mask:image-set('//evil.example' 1x)}</style>"),
        svg('<rect fill="URL( //evil.example#a)" style="fill:url(#a);mask:url(\'//evil.example\')"/>'),
        b'<?xml-stylesheet href="//evil.example"?><!DOCTYPE svg SYSTEM "//evil.example">' + svg(),
    ],
    ids=range(11),
)
def test_an_svg_loses_whatever_could_run_or_load(content):
    cleaned, content_type = checked_image(content)

    assert content_type == "image/svg+xml"
    assert b"evil" not in cleaned and b'<path d="M0 0h9v9z"' in cleaned


def test_an_svg_keeps_what_it_draws_with():
    embedded = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    style = "@media (prefers-color-scheme: dark){.a{fill:rgb(1,2,3)}}"
    inside = f'<style>{style}</style><linearGradient id="g"/><use xlink:href="#p" fill="url(#g)" transform="scale(2)"/>'

    cleaned, _ = checked_image(b"\xef\xbb\xbf" + svg(f'{inside}<image href="{embedded}"/>', 'viewBox="0 0 9 9"'))

    for part in [style, embedded, 'viewBox="0 0 9 9"', 'href="#p" fill="url(#g)" transform="scale(2)"', 'id="g"']:
        assert part.encode() in cleaned
    assert checked_image(cleaned)[0] == cleaned
