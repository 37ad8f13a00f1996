"""The dashboard without a browser."""

import re
from html import unescape
from urllib.parse import parse_qsl, urlsplit

from streamlit.testing.v1 import AppTest

from tests.support.programs import CHECKOUT


def visit(page, /, **query):
    app = AppTest.from_file(str(CHECKOUT / "app.py"), default_timeout=60)
    app.query_params.update(query)
    return app.switch_page(f"pages/views/{page}.py").run()


def text(app):
    assert not app.exception
    bodies = (each.proto.body for each in app.get("html"))
    shown = " ".join(body for body in bodies if not body.startswith(("<style", "<script")))
    return unescape(re.sub("</?dfn[^>]*>", "", shown))


def press(app, label):
    return next(each for each in app.button if each.label == label).click().run()


def field(widgets, label):
    return next(each for each in widgets if each.label == label)


def follow(app, label):
    tag = re.search(rf'<a [^>]*(>\s*{label}|aria-label="{label}[^>]*)', text(app))[0]
    link = urlsplit(re.search(r'href="([^"]*)"', tag)[1])
    return visit(link.path.strip("./"), **dict(parse_qsl(link.query)))
