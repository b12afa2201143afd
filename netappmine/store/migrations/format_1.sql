CREATE TABLE apps (
    id INTEGER NOT NULL,
    "key" TEXT NOT NULL,
    name TEXT NOT NULL,
    path TEXT,
    PRIMARY KEY (id),
    UNIQUE ("key"),
    UNIQUE (name)
);
CREATE TABLE local_addresses (
    id INTEGER NOT NULL,
    ip TEXT NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (ip)
);
CREATE TABLE hours (
    start INTEGER NOT NULL,
    records BLOB,
    usage BLOB,
    PRIMARY KEY (start)
);
CREATE TABLE patterns (
    dataset TEXT NOT NULL,
    checksum TEXT NOT NULL,
    found TEXT NOT NULL,
    PRIMARY KEY (dataset)
);
CREATE TABLE watched (
    id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    "end" INTEGER NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE findings (
    id TEXT NOT NULL,
    app_key TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE verdicts (
    id INTEGER NOT NULL,
    answer TEXT NOT NULL,
    app TEXT NOT NULL,
    app_key TEXT,
    kinds JSON NOT NULL,
    destinations JSON NOT NULL,
    note TEXT NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE baseline (
    token TEXT NOT NULL,
    method INTEGER NOT NULL,
    learn INTEGER NOT NULL,
    until INTEGER NOT NULL,
    state BLOB NOT NULL,
    PRIMARY KEY (token)
);
CREATE TABLE programs (
    id INTEGER NOT NULL,
    app_id INTEGER NOT NULL,
    path TEXT,
    executable TEXT,
    parent TEXT,
    uid INTEGER,
    stamp TEXT,
    unknown_because TEXT,
    client TEXT,
    sha256 TEXT,
    PRIMARY KEY (id),
    FOREIGN KEY(app_id) REFERENCES apps (id)
);
CREATE INDEX programs_by_app ON programs (app_id, path);
CREATE TABLE contacts (
    id INTEGER NOT NULL,
    ip TEXT NOT NULL,
    port INTEGER NOT NULL,
    app_id INTEGER NOT NULL,
    host TEXT,
    proto TEXT NOT NULL,
    direction TEXT NOT NULL,
    domain TEXT NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(app_id) REFERENCES apps (id)
);
CREATE INDEX contacts_by_address ON contacts (ip, port, app_id, host);
CREATE TABLE connections (
    id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    "end" INTEGER NOT NULL,
    spans_hours BOOLEAN NOT NULL,
    app_id INTEGER NOT NULL,
    program_id INTEGER NOT NULL,
    contact_id INTEGER NOT NULL,
    local_id INTEGER NOT NULL,
    local_port INTEGER NOT NULL,
    remote_port INTEGER NOT NULL,
    packets INTEGER NOT NULL,
    bytes_out INTEGER NOT NULL,
    bytes_in INTEGER NOT NULL,
    host_source TEXT,
    pid INTEGER,
    PRIMARY KEY (id),
    FOREIGN KEY(app_id) REFERENCES apps (id),
    FOREIGN KEY(program_id) REFERENCES programs (id),
    FOREIGN KEY(contact_id) REFERENCES contacts (id),
    FOREIGN KEY(local_id) REFERENCES local_addresses (id)
);
CREATE INDEX connections_by_app ON connections (app_id, start);
CREATE INDEX ix_connections_start ON connections (start);
CREATE INDEX connections_spanning ON connections ("end") WHERE spans_hours = 1;
