"""A signed-in person who follows links and fills in the forms that pages really show, without a browser."""

import mechanicalsoup
from django.test import Client

from tests.support.queries import captured_queries


class Visitor:
    def __init__(self, person):
        self._url = person.url
        self._browser = mechanicalsoup.StatefulBrowser(person.browser(), {"features": "html.parser"})

    def open(self, path):
        self.response = self._browser.open(self._url + path)
        return self

    def post(self, path, **fields):
        """What no page offers."""
        return self._browser.session.post(self._url + path, fields)

    def follow(self, text):
        link = next(link for link in self.page.select("main a") if text in _words(link))
        self.response = self._browser.follow_link(link)
        return self

    def press(self, text, **fields):
        """Fills in the form of the first button that says this, and sends it."""
        buttons = self.page.select("main button, main input[type=submit]")
        button = next(each for each in buttons if text in (_words(each) or each["value"]))
        form = self._browser.select_form(button.find_parent("form"))
        if button.get("formaction"):
            form.form["action"] = button["formaction"]
        for area in form.form.select("textarea"):
            # As browsers do, and this parser does not.
            area.string = area.text.removeprefix("\n")
        for select in form.form.select("select.admin-autocomplete"):
            if select["name"] in fields:
                self._offer_choices(select)
        for name, value in fields.items():
            if value is False:
                form.uncheck_all(name)
            else:
                form[name] = value
        if button.get("name"):
            form.choose_submit(button)
        self.response = self._browser.submit_selected(None if button.get("name") else False)
        return self

    def _offer_choices(self, select):
        """As admin's script does when the box is opened."""
        query = {name: select["data-" + name.replace("_", "-")] for name in ("app_label", "model_name", "field_name")}
        for found in self._browser.session.get(self._url + select["data-ajax--url"], params=query).json()["results"]:
            select.append(self.page.new_tag("option", value=found["id"], string=found["text"]))

    @property
    def page(self):
        return self._browser.page

    @property
    def status(self):
        return self.response.status_code

    @property
    def words(self):
        return _words(self.page.select_one("main"))

    def each(self, selector):
        return [_words(element) for element in self.page.select(selector)]

    def typed(self, name):
        field = self.page.find(attrs={"name": name})
        return field.text.strip() if field.name == "textarea" else field.get("value", "")

    def error_beside(self, name):
        """What the field's aria-describedby points to."""
        ids = self.page.find(attrs={"name": name}).get("aria-describedby", "").split()
        return " ".join(_words(self.page.find(id=each)) for each in ids if each.endswith("_error"))


def _words(element):
    return " ".join(element.get_text().split())


def queries_for(user, paths):
    """How many each page makes. It is served in this process, where they can be counted."""
    client, counts = Client(), {}
    client.force_login(user)
    for path in paths:
        with captured_queries() as made:
            assert client.get(path).status_code == 200, path
        counts[path] = len(made)
    return counts
