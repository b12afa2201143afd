"""The documented SQL views. They use no extension or user-defined function, and give times in seconds."""

from sqlalchemy import Connection

CREATE_CONNECTIONS_VIEW = """
CREATE VIEW connections AS
SELECT c.id, c.start / 1e6 AS start, c."end" / 1e6 AS "end", coalesce(apps.display_name, apps.name) AS app,
       coalesce(behalf.display_name, behalf.name) AS on_behalf_of,
       contacts.proto, contacts.direction, local_addresses.ip AS local_ip, c.local_port,
       contacts.ip AS remote_ip, c.remote_port, hosts.name AS host, c.host_source, domains.name AS domain,
       contacts.zone, c.packets, c.bytes_out, c.bytes_in, programs.path, c.pid, c.is_open AS open,
       c.rule_id IS NOT NULL AS blocked, c.run_id
FROM connection_rows AS c
JOIN contacts ON contacts.id = c.contact_id
JOIN actors ON actors.id = contacts.actor_id
JOIN apps ON apps.id = actors.app_id
LEFT JOIN apps AS behalf ON behalf.id = actors.behalf_id
LEFT JOIN names AS hosts ON hosts.id = contacts.host_id
LEFT JOIN names AS domains ON domains.id = contacts.domain_id
LEFT JOIN local_addresses ON local_addresses.id = c.local_address_id
LEFT JOIN programs ON programs.id = c.program_id
"""

CREATE_RECORD_ITEMS_VIEW = """
CREATE VIEW record_items AS
SELECT DISTINCT records.slice * 10 AS start, kinds.kind, coalesce(apps.display_name, apps.name) AS app,
       CASE WHEN kinds.kind = 'domain' THEN domains.name END AS domain,
       CASE WHEN kinds.kind <> 'domain' THEN contacts.ip END AS ip,
       CASE WHEN kinds.kind = 'service' THEN contacts.proto END AS proto,
       CASE WHEN kinds.kind = 'service' THEN contacts.port END AS port,
       CASE WHEN kinds.kind = 'service' THEN contacts.direction END AS direction
FROM records
JOIN contacts ON contacts.id = records.contact_id
JOIN actors ON actors.id = contacts.actor_id
JOIN apps ON apps.id = actors.app_id
JOIN names AS domains ON domains.id = contacts.domain_id
CROSS JOIN (SELECT 'domain' AS kind UNION ALL SELECT 'address' UNION ALL SELECT 'service') AS kinds
"""


def create_views(db_connection: Connection) -> None:
    db_connection.exec_driver_sql(CREATE_CONNECTIONS_VIEW)
    db_connection.exec_driver_sql(CREATE_RECORD_ITEMS_VIEW)
