"""Parse the destination, country and interface that a user gives for a rule."""

import re

from netappmine.concepts.destination_parsing import parse_destination
from netappmine.concepts.destinations import ZONE_DESTINATIONS

_COUNTRY_CODES = """
AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY BZ CA CC
CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET EU FI FJ FK FM FO FR GA GB
GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG
KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV
MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW SA SB
SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US
UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW
"""
"""ISO 3166-1, and `EU`, under which the address registries list some networks."""
_INTERFACE_PATTERN = re.compile(r"[^\s/:]{1,15}")


def parse_rule_destination(text: str) -> str:
    """Like `parse_destination`, but also accept the name of a zone, such as `local network`."""
    phrase = " ".join(text.lower().split())
    return phrase if phrase in ZONE_DESTINATIONS.values() else parse_destination(text)


def parse_country_code(text: str) -> str:
    code = text.strip().upper()
    if code not in _COUNTRY_CODES.split():
        raise ValueError(f"{text!r} is not a two-letter ISO 3166 country code, such as GB or US")
    return code


def parse_interface_pattern(text: str) -> str:
    """Return the interface name in `text`, which may contain wildcards."""
    if not (text.isprintable() and _INTERFACE_PATTERN.fullmatch(text)):
        raise ValueError(f"{text!r} is not an interface name of up to 15 characters, such as wg0 or 'tun*'")
    return text
