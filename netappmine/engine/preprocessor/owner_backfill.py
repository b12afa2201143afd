"""Label the unnamed addresses of a history from format 1 by their owners, as the preprocessor labels new ones."""

from sqlalchemy import bindparam, delete, select, true, update

from capture.zones import split_ip_address
from netappmine.enrichment.owners import get_split_address_label
from netappmine.store import counters
from netappmine.store.database import Database
from netappmine.store.entities import EntityRegistry
from netappmine.store.first_seen import add_first_seen
from netappmine.store.schema import contacts, first_contacts

BATCH_SIZE = 10_000


def backfill_owners(database: Database) -> None:
    """Do nothing unless the migration from format 1 has set the `NEEDS_OWNER_BACKFILL` counter."""
    with database.open_transaction() as db_connection:
        if not counters.read_counter(db_connection, counters.NEEDS_OWNER_BACKFILL):
            return
    with database.open_transaction(write=True, is_migration=True) as db_connection:
        name_ids = EntityRegistry(db_connection).name_ids
        unnamed = db_connection.execute(select(contacts.c.id, contacts.c.ip).where(contacts.c.host_id.is_(None)))
        set_domain = update(contacts).where(contacts.c.id == bindparam("contact_id"))
        for rows in unnamed.partitions(BATCH_SIZE):
            labels = [
                {"contact_id": contact_id, "domain_id": name_ids[get_split_address_label(*split_ip_address(ip)),]}
                for contact_id, ip in rows
            ]
            db_connection.execute(set_domain, labels)
        db_connection.execute(delete(first_contacts))
        add_first_seen(db_connection, true())
        counters.write_counter(db_connection, counters.NEEDS_OWNER_BACKFILL, 0)
        counters.increment_counter(db_connection, counters.REVISION)
