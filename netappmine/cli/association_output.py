"""The option and the JSON and CSV fields that `rules` and `traffic-rules` share."""

import math
from typing import Any

from netappmine.cli import options
from netappmine.mining import Rule

RULE_FIELDS = ("antecedent", "consequent", "count", "support", "confidence", "lift", "leverage", "conviction")

confidence_option = options.build_parsed_option(
    "--confidence",
    "min_confidence",
    parse=options.parse_fraction,
    metavar="SHARE",
    default="80%",
    show_default=True,
    help="How often a rule must hold.",
)


def build_rule_row(antecedent: object, consequent: object, rule: Rule[Any]) -> dict[str, Any]:
    """Return the `RULE_FIELDS` of `rule`. `antecedent` and `consequent` are its two sides in JSON form."""
    return {
        "antecedent": antecedent,
        "consequent": consequent,
        "count": rule.count,
        "support": rule.support,
        "confidence": rule.confidence,
        "lift": rule.lift,
        "leverage": rule.leverage,
        "conviction": None if math.isinf(rule.conviction) else rule.conviction,  # JSON has no infinity
    }
