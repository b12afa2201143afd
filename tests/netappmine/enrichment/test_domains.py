from pathlib import Path

from publicsuffixlist import PSLFILE, PublicSuffixList

from netappmine.enrichment.domains import get_registrable_domain


def test_registrable_domain_agrees_with_the_full_list_for_every_rule():
    full_list = PublicSuffixList()
    lines = Path(PSLFILE).read_text("utf-8").splitlines()
    rules = [line.lstrip("!").replace("*", "any") for line in lines if line and not line.startswith("//")]
    hosts = [f"{prefix}{rule}" for rule in [*rules, "unheard-of", "xn--p1ai"] for prefix in ("", "a.", "a.b.")]
    assert [get_registrable_domain(host) for host in hosts] == [full_list.privatesuffix(host) or host for host in hosts]
