"""The tables of the current format. Times are microseconds since the epoch.

    apps <- actors <- contacts <- connection_rows <- activity, lookups
              ^          ^
          programs     records

Foreign keys document the references and are not enforced: code that deletes a row also deletes its dependents.
"""

from sqlalchemy import (
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
    text,
)
from sqlalchemy.schema import SchemaItem

from netappmine.concepts.time_units import MINUTE
from netappmine.store.column_types import IntegerBoolean, TextJson
from netappmine.store.views import create_views

LONG_CONNECTION_DURATION = 10 * MINUTE
IS_LONG_CONNECTION = text(f'"end" - start > {LONG_CONNECTION_DURATION}')

metadata = MetaData()
event.listen(metadata, "after_create", lambda _, db_connection, **__: create_views(db_connection))


def _define_table(name: str, *items: SchemaItem, with_rowid: bool = True, autoincrement: bool = False) -> Table:
    return Table(
        name,
        metadata,
        *items,
        sqlite_strict=True,
        sqlite_with_rowid=with_rowid,
        sqlite_autoincrement=autoincrement,
    )


counters = _define_table(
    "counters",
    Column("name", Text, primary_key=True),
    Column("value", Integer, nullable=False),
    with_rowid=False,
)

apps = _define_table(
    "apps",
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False, unique=True),
    Column("path", Text),
    # `name` without the suffix that makes it unique, or an empty string if it has no such suffix.
    Column("base_name", Text, nullable=False, default=""),
    # The start of its first connection, or of the first one made on its behalf. Pruning keeps it.
    Column("first_seen", Integer),
    # Set by the user: another name to show, and the application to show this one as a part of.
    Column("display_name", Text),
    Column("merged_into_id", ForeignKey("apps.id")),
)

# An application, with the application or script that it acts for.
actors = _define_table(
    "actors",
    Column("id", Integer, primary_key=True),
    Column("app_id", ForeignKey("apps.id"), nullable=False, index=True),
    Column("behalf_id", ForeignKey("apps.id")),
)

# The columns from `path` on are the fields of `Program`.
programs = _define_table(
    "programs",
    Column("id", Integer, primary_key=True),
    Column("actor_id", ForeignKey("actors.id"), nullable=False),
    # A JSON array of the application keys of its ancestors, the nearest first. Null if they are not known.
    Column("ancestor_keys", Text),
    Column("path", Text),
    Column("executable", Text),
    Column("parent", Text),
    Column("uid", Integer),
    Column("file_signature", Text),
    Column("unknown_reason", Text),
    Column("client", Text),
    Column("ancestor_chain", Text),
    Column("unit", Text),
    Column("container", Text),
    Column("is_shell_on_socket", IntegerBoolean, nullable=False),
    Column("invocation", Text),
    Column("sha256", Text),
    Column("package", Text),
    Column("origin", Text),
    Column("first_seen", Integer, nullable=False),
    Column("last_seen", Integer, nullable=False),
    Index("programs_by_actor", "actor_id", "path"),
)

# Hosts, domains, labels of addresses that have no host name, and names that were looked up.
names = _define_table(
    "names",
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
)

# The CNAME targets that a host has resolved through. The highest `position` is the most recent.
cnames = _define_table(
    "cnames",
    Column("host_id", ForeignKey("names.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("target", Text, nullable=False),
    with_rowid=False,
)

local_addresses = _define_table(
    "local_addresses",
    Column("id", Integer, primary_key=True),
    Column("ip", Text, nullable=False, unique=True),
)

# Each distinct `Contact`. A contact can outlast its connections until orphaned rows are deleted.
contacts = _define_table(
    "contacts",
    Column("id", Integer, primary_key=True),
    Column("actor_id", ForeignKey("actors.id"), nullable=False),
    Column("ip", Text, nullable=False),
    # `encode_address_key(ip)`, which sorts numerically with IPv4 first.
    Column("address_key", LargeBinary, nullable=False),
    Column("proto", Text, nullable=False),
    # The service port: the remote port of an outbound connection, and the local port of an inbound one.
    Column("port", Integer, nullable=False),
    Column("direction", Text, nullable=False),
    Column("host_id", ForeignKey("names.id")),
    # The registrable domain of the host. Without a host, the label of the address: its owner or its zone.
    Column("domain_id", ForeignKey("names.id"), nullable=False),
    Column("zone", Text, nullable=False),
    Index("contacts_by_address_key", "address_key", "port", "host_id", "actor_id"),
)

# One command with all its descendants. `end` and `exit_status` are null while it runs.
runs = _define_table(
    "runs",
    Column("id", Integer, primary_key=True),
    Column("command", TextJson, nullable=False),
    Column("working_directory", Text),
    Column("uid", Integer),
    Column("start", Integer, nullable=False),
    Column("end", Integer),
    Column("exit_status", Integer),
    # The destinations that it may use, or null for any. An audit reports the others without blocking them.
    Column("allowed", TextJson(none_as_null=True)),
    Column("is_audit", IntegerBoolean, nullable=False, server_default=text("0")),
    autoincrement=True,
)

# One row for each connection. Ids come from a counter and are never reused. Most connections have one activity slot
# and at most one lookup, so the first of each is stored here.
connection_rows = _define_table(
    "connection_rows",
    Column("id", Integer, primary_key=True),
    Column("start", Integer, nullable=False),
    Column("end", Integer, nullable=False),
    Column("contact_id", ForeignKey("contacts.id"), nullable=False),
    Column("program_id", ForeignKey("programs.id"), nullable=False),
    Column("pid", Integer),
    Column("local_address_id", ForeignKey("local_addresses.id"), nullable=False),
    Column("local_port", Integer, nullable=False),
    Column("remote_port", Integer, nullable=False),
    Column("host_source", Text),
    Column("is_open", IntegerBoolean, nullable=False),
    Column("packets", Integer, nullable=False),
    Column("bytes_out", Integer, nullable=False),
    Column("bytes_in", Integer, nullable=False),
    Column("first_slot_bytes_out", Integer, nullable=False),
    Column("first_slot_bytes_in", Integer, nullable=False),
    # The first name that it looked up, and an outcome from `capture.constants`, which is 0 if there is no lookup.
    Column("lookup_name_id", ForeignKey("names.id")),
    Column("lookup_outcome", Integer, nullable=False),
    # The rule that blocked it, which may have been removed since.
    Column("rule_id", Integer),
    Column("run_id", ForeignKey("runs.id")),
    Index("connections_by_start", "start"),
    Index("long_connections_by_end", "end", "start", sqlite_where=IS_LONG_CONNECTION),
    Index("open_connections", "is_open", sqlite_where=text("is_open = 1")),
    Index("connections_by_run", "run_id", sqlite_where=text("run_id IS NOT NULL")),
)

# The bytes of each 5-second slot of a connection after its first.
activity = _define_table(
    "activity",
    Column("start", Integer, primary_key=True),
    Column("connection_id", ForeignKey("connection_rows.id"), primary_key=True),
    Column("bytes_out", Integer, nullable=False),
    Column("bytes_in", Integer, nullable=False),
    with_rowid=False,
)

# Each DNS lookup of a connection after its first.
lookups = _define_table(
    "lookups",
    Column("id", Integer, primary_key=True),
    Column("connection_id", ForeignKey("connection_rows.id"), nullable=False, index=True),
    Column("start", Integer, nullable=False, index=True),
    Column("name_id", ForeignKey("names.id"), nullable=False),
    Column("outcome", Integer, nullable=False),
)

# A socket that was found listening at `start`, on an address that other computers can reach.
listeners = _define_table(
    "listeners",
    Column("id", Integer, primary_key=True),
    Column("start", Integer, nullable=False, index=True),
    Column("program_id", ForeignKey("programs.id"), nullable=False),
    Column("pid", Integer),
    Column("proto", Text, nullable=False),
    Column("ip", Text, nullable=False),
    Column("port", Integer, nullable=False),
)

# The 10-second records. A record is all rows of one `slice`, which is a time divided by `SLICE`, and each row's
# contact gives it three items. `opened_count` connections started in the slice; `ended_count` others started in an
# earlier slice and had their last packet in this one. At least one of the two is positive.
records = _define_table(
    "records",
    Column("slice", Integer, primary_key=True),
    Column("contact_id", ForeignKey("contacts.id"), primary_key=True),
    Column("opened_count", Integer, nullable=False),
    Column("ended_count", Integer, nullable=False),
    with_rowid=False,
)

# When each actor first contacted each host. Pruning keeps these rows, and `forget` deletes them.
first_contacts = _define_table(
    "first_contacts",
    Column("actor_id", ForeignKey("actors.id"), primary_key=True),
    # The contact's `host_id`, or its `domain_id` if it has no host.
    Column("name_id", ForeignKey("names.id"), primary_key=True),
    Column("domain_id", ForeignKey("names.id"), nullable=False),
    Column("first_seen", Integer, nullable=False),
    with_rowid=False,
)

# The periods that the history covers. `end` is inclusive.
monitored_periods = _define_table(
    "monitored_periods",
    Column("id", Integer, primary_key=True),
    Column("start", Integer, nullable=False),
    Column("end", Integer, nullable=False),
)

# `facts` is the `Finding` as JSON, and `last` is its `last_seen`.
findings = _define_table(
    "findings",
    Column("id", Text, primary_key=True),
    Column("last", Integer, nullable=False),
    Column("facts", Text, nullable=False),
    with_rowid=False,
)

# Verdicts refer to an application by its key, so that they outlive its history.
verdicts = _define_table(
    "verdicts",
    Column("id", Integer, primary_key=True),
    Column("answer", Text, nullable=False),
    Column("app", Text, nullable=False),
    Column("app_key", Text),
    Column("kinds", TextJson, nullable=False),
    Column("destinations", TextJson, nullable=False),
    Column("note", Text, nullable=False),
    Column("time", Integer, nullable=False),
    Column("on_behalf_of", Text),
    Column("behalf_key", Text),
    Column("purpose", Text, nullable=False, server_default=""),
)

# An empty condition matches every connection. Blocked connections refer to their rule, so ids are never reused.
rules = _define_table(
    "rules",
    Column("id", Integer, primary_key=True),
    Column("app", Text),
    Column("app_key", Text),
    Column("to", Text, nullable=False),
    Column("list_name", Text, nullable=False),
    Column("port", Integer, nullable=False),
    Column("direction", Text, nullable=False),
    Column("until", Integer, nullable=False),
    Column("allowed", TextJson(none_as_null=True)),
    Column("time", Integer, nullable=False),
    Column("blocked_count", Integer, nullable=False),
    Column("last_blocked_at", Integer, nullable=False),
    Column("purpose", Text, nullable=False, server_default=""),
    Column("country", Text, nullable=False, server_default=""),
    Column("except_interface", Text, nullable=False, server_default=""),
    Column("is_exception", IntegerBoolean, nullable=False, server_default=text("0")),
    Column("is_enabled", IntegerBoolean, nullable=False, server_default=text("1")),
    Column("lock_by_host", IntegerBoolean, nullable=False, server_default=text("0")),
    Column("excluded_purposes", TextJson, nullable=False, server_default="[]"),
    Column("new_programs", Text, nullable=False, server_default=""),
    autoincrement=True,
)

# Baselines and cached patterns, as MessagePack.
documents = _define_table(
    "documents",
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
