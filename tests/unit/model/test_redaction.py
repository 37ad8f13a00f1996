import json

import pytest

from slicewatch.model.redaction import Redaction

KEY = "sk-proj-" + "a1B2" * 8


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("to a.b+c@example.co.uk.", "to [email]."),
        ("メールはtaro@example.jpです", "メールは[email]です"),
        ("пишите иван@пример.рф сейчас", "пишите [email] сейчас"),
        ("4111 1111 1111 1111 or 378282246310005", "[card] or [card]"),
        ("order 2024 4111-1111-1111-1111 12/29", "order 2024 [card] 12/29"),
        ("カードは４１１１　１１１１　１１１１　１１１１です", "カードは[card]です"),
        ("بطاقتي ٤١١١١١١١١١١١١١١١", "بطاقتي [card]"),
        ('is "4111 1111 1111 11…" or "sk-proj-a1B2a…"', 'is "[number]…" or "[hidden key]…"'),
        ("card4111111111111111.", "card[card]."),
        ("+39 02 1234 5678, (415) 555-0132, 415-555-0132", "[phone], [phone], [phone]"),
        ("call 020 7946 0958.", "call [phone]."),
        ("call +1 415 555 0132 24 hours a day", "call [phone] 24 hours a day"),
        ("room 12 415.555.0132 or 4155550132", "room 12 [phone] or [phone]"),
        ("電話は090-0000-1234です", "電話は[phone]です"),
        ("電話は０９０－００００－１２３４です", "電話は[phone]です"),
        ("我的手机是13800138000谢谢", "我的手机是[phone]谢谢"),
        ("전화는010-1234-5678입니다", "전화는[phone]입니다"),
        ("โทร081-234-5678ครับ", "โทร[phone]ครับ"),
        ("звоните 8 (495) 123-45-67", "звоните [phone]"),
        ("फ़ोन ९८७६५ ४३२१० है", "फ़ोन [phone] है"),
        ("Tel. 01 23 45 67 89 / 030/12345678", "Tel. [phone] / [phone]"),
        (f"鍵は{KEY}です", "鍵は[hidden key]です"),
        ("Authorization: Bearer " + "x9" * 12, "Authorization: [hidden key]"),
    ],
)
def test_only_what_is_personal_or_secret_is_replaced(text, masked):
    assert Redaction()(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112 on 2025-03-04 12:00 for 1,299.00, order 48213, 04.03.2025 12:00",
        "pi is 3.14159265358979, and 0.123456789012 is less than 1 234 567 890",
        "at 1767225600 or 1767225600000, from 192.168.100.200",
        "123e4567-e89b-12d3-a456-426614174000 and react@18.2.0",
        "1 2 3 4 5 6 7 8 9 10 11 12, or 10 20 30 40 50 60, in 2019 2020 2021 2022",
        "the risk-assessment-framework-for-2025 of sk-learn",
    ],
)
def test_other_numbers_and_names_stay(text):
    assert Redaction()(text) == text


def test_json_stays_json_and_its_escapes_hide_nothing():
    said = json.dumps(
        {"card": 4111111111111111, "note": "電話\n０９０－００００－１２３４", "n": 7}
    )
    assert json.loads(Redaction()(said)) == {"card": "[card]", "note": "電話\n[phone]", "n": 7}
    assert Redaction()(plain := '{ "a":\t"\\u00e9" }') == plain


def test_keys_are_hidden_even_where_nothing_else_is(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "t0ps3cret-value")
    monkeypatch.setenv("DB_PASSWORD", "password")
    said = Redaction(masks=False)(f"{KEY} t0ps3cret-value password a@example.com")
    assert said == "[hidden key] [hidden key] password a@example.com"


def test_what_a_case_holds_itself_is_spared_however_it_is_written():
    redaction = Redaction(own=lambda: {"expected": "+1 415 555 0132"})
    assert redaction("(415) 555-0132, not 415-555-0199") == "(415) 555-0132, not [phone]"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("api_key=9f8e7d6c5b4a39281706f5e4", "api_key=[hidden key]"),
        ("postgres://app:Hunter2pass@db/prod", "postgres://app:[hidden key]@db/prod"),
        ("/?e=zoe%40corp.example", "/?e=[email]"),
        ("call 555-2671 today", "call [phone] today"),
        ("order 4155552671, or 4155552672", "order 4155552671, or [phone]"),
        ("logo@2x.png at git@github.com:a/b", "logo@2x.png at git@github.com:a/b"),
    ],
)
def test_the_words_beside_a_thing_say_what_it_is(text, left):
    assert Redaction()(text) == left
