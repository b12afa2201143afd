from netappmine.model.rules import Rule


def test_rule_definition_ignores_only_the_id_creation_time_and_statistics():
    rule = Rule(app="mailer", to="a.example", until=500)
    assert rule._replace(id=3, time=100, blocked_count=9, last_blocked_at=200).definition == rule
    assert rule._replace(until=600).definition != rule


def test_rule_expires_exactly_at_its_expiry_time():
    assert [Rule(until=500).is_unexpired(now) for now in (499, 500)] == [True, False]
    assert Rule(until=0).is_unexpired(1 << 60)


def test_rule_with_an_empty_allowlist_is_a_lock():
    assert Rule(app="mailer", allowed=()).is_lock
    assert not Rule(app="mailer").is_lock
