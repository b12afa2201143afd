"""Name the unidentified TLS clients that a replay added after their products. Their keys do not change."""

from collections import defaultdict

from sqlalchemy import Connection, func, select, update

from netappmine.attribution.client_inference import format_product_name, parse_fingerprint_hash
from netappmine.attribution.product_inference import infer_product
from netappmine.model.applications import INFERRED_KEY_PREFIX
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import actors, apps, contacts, names


def read_last_app_id(db_connection: Connection) -> int:
    return db_connection.scalar(select(func.max(apps.c.id))) or 0


def name_inferred_apps(db_connection: Connection, last_old_app_id: int) -> None:
    """Rename only the applications above `last_old_app_id`, because findings, rules and pattern ids hold names."""
    new_apps = select(apps.c.id, apps.c.key).where(
        apps.c.id > last_old_app_id, apps.c.key.startswith(INFERRED_KEY_PREFIX)
    )
    hashes_by_app_id = {
        app_id: fingerprint_hash
        for app_id, key in db_connection.execute(new_apps)
        if (fingerprint_hash := parse_fingerprint_hash(key))
    }
    if not hashes_by_app_id:
        return
    app_hosts = (
        select(actors.c.app_id, names.c.name)
        .join_from(contacts, actors)
        .join(names, names.c.id == contacts.c.host_id)
        .where(build_in_clause(actors.c.app_id, hashes_by_app_id), contacts.c.direction == "out")
        .distinct()
    )
    hosts_by_app_id = defaultdict(list)
    for app_id, host in db_connection.execute(app_hosts):
        hosts_by_app_id[app_id].append(host)
    for app_id, hosts in hosts_by_app_id.items():
        if product := infer_product(hosts):
            name = format_product_name(product, hashes_by_app_id[app_id])
            # Names are unique, so an application keeps its name if the new one is taken.
            db_connection.execute(update(apps).prefix_with("OR IGNORE").filter_by(id=app_id).values(name=name))
