import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import qjobs


class Page(HTMLParser):
    """A report as a browser would take it: its tags, its text, and the text in each image."""

    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.text, self.images, self.steps = source, [], "", {}, []
        self._id = None
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "img":
            encoded = attributes["src"].removeprefix("data:image/svg+xml;base64,")
            self.images[self._id] = ElementTree.fromstring(base64.b64decode(encoded))
        if tag != "div":  # An image is in one, inside its figure.
            self._id = attributes.get("id")

    def handle_data(self, data):
        self.text += data
        if self._id == "steps":
            self.steps, self._id = data.splitlines(), None

    def labels(self, image):
        return [node.text for node in self.images[image].findall(".//{*}text")]


@pytest.fixture
def read_report(tmp_path):
    def read(name, **options):
        return Page(qjobs.report(name, out=tmp_path / "report.html", **options).read_text("utf-8"))

    return read
