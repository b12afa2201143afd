CREATE TABLE counters (
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (name)
)
 WITHOUT ROWID,
 STRICT;
CREATE TABLE apps (
    id INTEGER NOT NULL,
    "key" TEXT NOT NULL,
    name TEXT NOT NULL,
    path TEXT,
    base_name TEXT NOT NULL,
    first_seen INTEGER,
    display_name TEXT,
    merged_into_id INTEGER,
    PRIMARY KEY (id),
    UNIQUE ("key"),
    UNIQUE (name),
    FOREIGN KEY(merged_into_id) REFERENCES apps (id)
)
 STRICT;
CREATE TABLE names (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (name)
)
 STRICT;
CREATE TABLE local_addresses (
    id INTEGER NOT NULL,
    ip TEXT NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (ip)
)
 STRICT;
CREATE TABLE runs (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    command TEXT NOT NULL,
    working_directory TEXT,
    uid INTEGER,
    start INTEGER NOT NULL,
    "end" INTEGER,
    exit_status INTEGER,
    allowed TEXT,
    is_audit INTEGER DEFAULT 0 NOT NULL
)
 STRICT;
CREATE TABLE monitored_periods (
    id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    "end" INTEGER NOT NULL,
    PRIMARY KEY (id)
)
 STRICT;
CREATE TABLE findings (
    id TEXT NOT NULL,
    last INTEGER NOT NULL,
    facts TEXT NOT NULL,
    PRIMARY KEY (id)
)
 WITHOUT ROWID,
 STRICT;
CREATE TABLE verdicts (
    id INTEGER NOT NULL,
    answer TEXT NOT NULL,
    app TEXT NOT NULL,
    app_key TEXT,
    kinds TEXT NOT NULL,
    destinations TEXT NOT NULL,
    note TEXT NOT NULL,
    time INTEGER NOT NULL,
    on_behalf_of TEXT,
    behalf_key TEXT,
    purpose TEXT DEFAULT '' NOT NULL,
    PRIMARY KEY (id)
)
 STRICT;
CREATE TABLE rules (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    app TEXT,
    app_key TEXT,
    "to" TEXT NOT NULL,
    list_name TEXT NOT NULL,
    port INTEGER NOT NULL,
    direction TEXT NOT NULL,
    until INTEGER NOT NULL,
    allowed TEXT,
    time INTEGER NOT NULL,
    blocked_count INTEGER NOT NULL,
    last_blocked_at INTEGER NOT NULL,
    purpose TEXT DEFAULT '' NOT NULL,
    country TEXT DEFAULT '' NOT NULL,
    except_interface TEXT DEFAULT '' NOT NULL,
    is_exception INTEGER DEFAULT 0 NOT NULL,
    is_enabled INTEGER DEFAULT 1 NOT NULL,
    lock_by_host INTEGER DEFAULT 0 NOT NULL,
    excluded_purposes TEXT DEFAULT '[]' NOT NULL,
    new_programs TEXT DEFAULT '' NOT NULL
)
 STRICT;
CREATE TABLE documents (
    kind TEXT NOT NULL,
    "key" TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (kind, "key")
)
 STRICT;
CREATE TABLE actors (
    id INTEGER NOT NULL,
    app_id INTEGER NOT NULL,
    behalf_id INTEGER,
    PRIMARY KEY (id),
    FOREIGN KEY(app_id) REFERENCES apps (id),
    FOREIGN KEY(behalf_id) REFERENCES apps (id)
)
 STRICT;
CREATE TABLE cnames (
    host_id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (host_id, position),
    FOREIGN KEY(host_id) REFERENCES names (id)
)
 WITHOUT ROWID,
 STRICT;
CREATE TABLE programs (
    id INTEGER NOT NULL,
    actor_id INTEGER NOT NULL,
    ancestor_keys TEXT,
    path TEXT,
    executable TEXT,
    parent TEXT,
    uid INTEGER,
    file_signature TEXT,
    unknown_reason TEXT,
    client TEXT,
    ancestor_chain TEXT,
    unit TEXT,
    container TEXT,
    is_shell_on_socket INTEGER NOT NULL,
    invocation TEXT,
    sha256 TEXT,
    package TEXT,
    origin TEXT,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(actor_id) REFERENCES actors (id)
)
 STRICT;
CREATE TABLE contacts (
    id INTEGER NOT NULL,
    actor_id INTEGER NOT NULL,
    ip TEXT NOT NULL,
    address_key BLOB NOT NULL,
    proto TEXT NOT NULL,
    port INTEGER NOT NULL,
    direction TEXT NOT NULL,
    host_id INTEGER,
    domain_id INTEGER NOT NULL,
    zone TEXT NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(actor_id) REFERENCES actors (id),
    FOREIGN KEY(host_id) REFERENCES names (id),
    FOREIGN KEY(domain_id) REFERENCES names (id)
)
 STRICT;
CREATE TABLE first_contacts (
    actor_id INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    domain_id INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    PRIMARY KEY (actor_id, name_id),
    FOREIGN KEY(actor_id) REFERENCES actors (id),
    FOREIGN KEY(name_id) REFERENCES names (id),
    FOREIGN KEY(domain_id) REFERENCES names (id)
)
 WITHOUT ROWID,
 STRICT;
CREATE TABLE connection_rows (
    id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    "end" INTEGER NOT NULL,
    contact_id INTEGER NOT NULL,
    program_id INTEGER NOT NULL,
    pid INTEGER,
    local_address_id INTEGER NOT NULL,
    local_port INTEGER NOT NULL,
    remote_port INTEGER NOT NULL,
    host_source TEXT,
    is_open INTEGER NOT NULL,
    packets INTEGER NOT NULL,
    bytes_out INTEGER NOT NULL,
    bytes_in INTEGER NOT NULL,
    first_slot_bytes_out INTEGER NOT NULL,
    first_slot_bytes_in INTEGER NOT NULL,
    lookup_name_id INTEGER,
    lookup_outcome INTEGER NOT NULL,
    rule_id INTEGER,
    run_id INTEGER,
    PRIMARY KEY (id),
    FOREIGN KEY(contact_id) REFERENCES contacts (id),
    FOREIGN KEY(program_id) REFERENCES programs (id),
    FOREIGN KEY(local_address_id) REFERENCES local_addresses (id),
    FOREIGN KEY(lookup_name_id) REFERENCES names (id),
    FOREIGN KEY(run_id) REFERENCES runs (id)
)
 STRICT;
CREATE TABLE listeners (
    id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    program_id INTEGER NOT NULL,
    pid INTEGER,
    proto TEXT NOT NULL,
    ip TEXT NOT NULL,
    port INTEGER NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(program_id) REFERENCES programs (id)
)
 STRICT;
CREATE TABLE records (
    slice INTEGER NOT NULL,
    contact_id INTEGER NOT NULL,
    opened_count INTEGER NOT NULL,
    ended_count INTEGER NOT NULL,
    PRIMARY KEY (slice, contact_id),
    FOREIGN KEY(contact_id) REFERENCES contacts (id)
)
 WITHOUT ROWID,
 STRICT;
CREATE TABLE activity (
    start INTEGER NOT NULL,
    connection_id INTEGER NOT NULL,
    bytes_out INTEGER NOT NULL,
    bytes_in INTEGER NOT NULL,
    PRIMARY KEY (start, connection_id),
    FOREIGN KEY(connection_id) REFERENCES connection_rows (id)
)
 WITHOUT ROWID,
 STRICT;
CREATE TABLE lookups (
    id INTEGER NOT NULL,
    connection_id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    outcome INTEGER NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(connection_id) REFERENCES connection_rows (id),
    FOREIGN KEY(name_id) REFERENCES names (id)
)
 STRICT;
CREATE INDEX connections_by_run ON connection_rows (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX connections_by_start ON connection_rows (start);
CREATE INDEX contacts_by_address_key ON contacts (address_key, port, host_id, actor_id);
CREATE INDEX ix_actors_app_id ON actors (app_id);
CREATE INDEX ix_listeners_start ON listeners (start);
CREATE INDEX ix_lookups_connection_id ON lookups (connection_id);
CREATE INDEX ix_lookups_start ON lookups (start);
CREATE INDEX long_connections_by_end ON connection_rows ("end", start) WHERE "end" - start > 600000000;
CREATE INDEX open_connections ON connection_rows (is_open) WHERE is_open = 1;
CREATE INDEX programs_by_actor ON programs (actor_id, path);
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
LEFT JOIN programs ON programs.id = c.program_id;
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
CROSS JOIN (SELECT 'domain' AS kind UNION ALL SELECT 'address' UNION ALL SELECT 'service') AS kinds;
