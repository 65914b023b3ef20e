"""Helpers for the forms of Drafts and Sessions."""

from tests.support.visitor import Visitor


def draft_page(person, files):
    return Visitor(person).open(f"/mcp/drafts/{person.upload(files)['id']}/")


def press_aside(visitor, text):
    """A button that sends its form to another address. Returns the response."""
    button = next(each for each in visitor.page.select("button[formaction]") if text in each.get_text())
    return visitor.post(button["formaction"])
