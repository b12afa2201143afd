"""Rules and verdicts as TOML."""

import re

import pytest

from netappmine.concepts.time_units import DAY
from netappmine.model.rules import Rule
from netappmine.model.verdicts import FLAGGED, Verdict
from netappmine.presentation.rule_file import decode_rules, encode_rules
from netappmine.presentation.verdict_file import decode_verdicts, encode_verdicts

NOW = 20_000 * DAY


def test_rules_round_trip_keeps_every_condition():
    rules = [
        Rule(
            "mail", "/opt/mail", to="a.example", list_name="ads", port=443, direction="out", until=NOW + DAY, time=NOW
        ),
        Rule("mail", allowed=(), time=NOW),
        Rule("mail", allowed=("a.example", "local network"), time=NOW),
    ]
    assert decode_rules(encode_rules(rules), NOW) == rules


def test_verdicts_round_trip_keeps_every_field():
    verdict = Verdict(
        answer=FLAGGED,
        app="curl",
        app_key="/usr/bin/curl",
        kinds=("upload",),
        destinations=("a.example",),
        note='a "quoted"\nnote',
        time=NOW - DAY,
        on_behalf_of="a.sh",
        behalf_key="/opt/a.sh",
    )
    assert decode_verdicts(encode_verdicts([verdict]), NOW) == [verdict]


@pytest.mark.parametrize(
    ("decode", "text", "expected_message"),
    [
        (decode_rules, "[[rule]]\nport = 1\n[[rule]]", "rule 2: a rule must set at least one of app, to,"),
        (decode_rules, "[[rule]]\nallowed = []", "rule 1: a lock (a rule with allowed) must set app"),
        (decode_rules, "[[rule]]\napp = 'a'\nport = 1\nallowed = []", "must not set to, list, purpose"),
        (decode_rules, "[[rule]]\nport = 65536", "`$.port`"),
        (decode_rules, "[[verdict]]", "the file must hold only [[rule]] tables"),
        (decode_verdicts, "[[verdict]]\napp = 'a'", "verdict 1: a verdict needs an app, and an answer"),
        (decode_verdicts, "[[verdict]]\napp = 'a'\nanswer = 'accepted'\nkinds = ['x']", "there is no kind 'x'"),
    ],
)
def test_decoding_an_invalid_file_names_the_cause(decode, text, expected_message):
    with pytest.raises(ValueError, match=re.escape(expected_message)):
        decode(text, NOW)
