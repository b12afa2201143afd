from netappmine.model.applications import Actor, Application
from netappmine.model.items import Contact, build_contact_items

CONTACT = Contact(
    actor=Actor(Application("/usr/bin/mailer", "mailer", "/usr/bin/mailer")),
    ip="45.9.1.7",
    proto="tcp",
    port=993,
    direction="out",
    host="imap.post.example",
    domain="post.example",
)


def test_contact_items_have_only_the_json_fields_of_their_kind():
    assert [item.to_json_fields() for item in build_contact_items(CONTACT)] == [
        {"kind": "domain", "app": "mailer", "domain": "post.example"},
        {"kind": "address", "app": "mailer", "ip": "45.9.1.7"},
        {"kind": "service", "app": "mailer", "ip": "45.9.1.7", "proto": "tcp", "port": 993, "direction": "out"},
    ]


def test_contact_items_in_classic_mode_have_the_network_as_domain():
    items = build_contact_items(CONTACT, classic=True)
    assert list(map(str, items)) == ["45.9.0.0/16", "45.9.1.7", "45.9.1.7 TCP 993 out"]
