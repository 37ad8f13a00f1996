"""Releases as JUnit XML, a test for each cell. What is inconclusive is an error, not a skip."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from slicewatch.model.release import Release
from slicewatch.releases.stops import explain
from slicewatch.releases.text import edits_summary, explain_gap
from slicewatch.releases.view import ReleaseView

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_PROBLEMS = {"regressed": "failure", "inconclusive": "error", "block": "failure", "hold": "error"}


def report(releases: Sequence[Release], errors: Mapping[str, str] | None = None) -> bytes:
    """`errors` are the suites that gave no release, with the reason."""
    root = Element("testsuites", name="slicewatch")
    root.extend(_suite(release) for release in releases)
    for name, error in (errors or {}).items():
        _case(SubElement(root, "testsuite", name=name), name, "gate", "error", error, error)
    for each in [*root, root]:
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            each.set(total, str(len(each.findall(f".//{tag}"))))
    indent(root)
    written = _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{written}\n'.encode()


def _suite(release: Release) -> Element:
    stamp = release.created_at.isoformat(timespec="seconds")
    suite = Element("testsuite", name=release.suite, timestamp=stamp)
    facts = {"release": release.release or "", "verdict": release.verdict, "layer": release.layer}
    facts["standing"] = release.standing
    facts |= {"edits": edits_summary(release.edits)} if release.edits else {}
    facts |= {"earlier_blocks": " ".join(release.earlier_blocks)} if release.earlier_blocks else {}
    said = release.override
    override = f"Overridden by {said.name}: {said.reason}" if said else ""
    facts |= {"override": override} if override else {}
    properties = SubElement(suite, "properties")
    for name, value in facts.items():
        SubElement(properties, "property", name=name, value=value)
    why = "\n".join(filter(None, [ReleaseView(release).superseded, override, *release.reasons]))
    for cell in release.cells:
        name, problem = f"{cell.slice} {cell.dimension}", _PROBLEMS.get(cell.status)
        _case(suite, release.suite, name, problem, explain(cell), why)
    for gap in release.replay.cells if release.replay else ():
        name, problem = f"{gap.slice} {gap.dimension} replay", _PROBLEMS.get(gap.status)
        if gap.status != "too_few":
            _case(suite, release.suite, name, problem, explain_gap(gap), why)
    problem = _PROBLEMS.get(release.standing) or _PROBLEMS.get(release.verdict)
    if problem and suite.find(f".//{problem}") is None:  # the cause lies in no cell
        _case(suite, release.suite, "release", problem, release.headline, why)
    return suite


def _case(
    suite: Element, group: str, name: str, problem: str | None, message: str, detail: str
) -> None:
    case = SubElement(suite, "testcase", classname=group, name=name)
    if problem:
        SubElement(case, problem, message=message).text = detail
    else:
        SubElement(case, "system-out").text = message
