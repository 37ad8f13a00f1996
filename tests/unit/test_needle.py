import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slicewatch.store.erasure.finder import TextFinder


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize(
    ("asked", "stored"),
    [
        ("Zoë Quixby", "ZOË\n quixby"),
        ("Zoë Quixby", "Zoe\u0308 Quixby"),
        ("Anna Karlsson", "Anna\u00a0Karlsson"),
        ("ibrahim ışık", "İbrahim Işık"),
        ("JÜRGEN STRASSE", "Jürgen Straße"),
        ("Jürgen Straße", "JÜRGEN STRASSE"),
        ("Pat O'Hara", "Pat O\u2019Hara"),
        ("ΟΔΥΣΣΕΥΣ", "οδυσσευς"),
        ('C:\\"Zoë" 😀', 'c:\\"zoë" 😀'),
    ],
)
def test_a_text_is_found_however_it_is_spelled_and_however_deep_in_json(asked, stored, depth):
    said, bare = f"To {stored}!", "To [forgotten]!"
    for _ in range(depth):
        said, bare = json.dumps(said), json.dumps(bare)
    assert TextFinder(asked).is_in(said)
    assert TextFinder(asked).taken_from(said) == bare


def test_a_key_loses_it_too_and_another_text_stays():
    needle = TextFinder("Zoë Quixby")
    assert needle.taken_from({"Zoë Quixby": "Zoe Quixby"}) == {"[forgotten]": "Zoe Quixby"}


@given(st.text(min_size=1).filter(str.strip))
def test_any_text_finds_itself(text):
    assert TextFinder(text.strip()).is_in(f"<{text}>")
