CREATE TABLE counters (
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (name)
)
 WITHOUT ROWID;
CREATE TABLE apps (
    id INTEGER NOT NULL,
    "key" TEXT NOT NULL,
    name TEXT NOT NULL,
    path TEXT,
    namesake TEXT NOT NULL,
    PRIMARY KEY (id),
    UNIQUE ("key"),
    UNIQUE (name)
);
CREATE TABLE names (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (name)
);
CREATE TABLE pages (
    id INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    first_start INTEGER NOT NULL,
    last_start INTEGER NOT NULL,
    last_end INTEGER NOT NULL,
    any_open BOOLEAN NOT NULL,
    rows BLOB NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX pages_by_end ON pages (last_end, first_start, last_start, kind);
CREATE TABLE watched (
    id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    "end" INTEGER NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE findings (
    id TEXT NOT NULL,
    last INTEGER NOT NULL,
    facts TEXT NOT NULL,
    PRIMARY KEY (id)
)
 WITHOUT ROWID;
CREATE TABLE verdicts (
    id INTEGER NOT NULL,
    answer TEXT NOT NULL,
    app TEXT NOT NULL,
    app_key TEXT,
    kinds JSON NOT NULL,
    destinations JSON NOT NULL,
    note TEXT NOT NULL,
    time INTEGER NOT NULL,
    on_behalf_of TEXT,
    behalf_key TEXT,
    PRIMARY KEY (id)
);
CREATE TABLE rules (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    app TEXT,
    app_key TEXT,
    "to" TEXT NOT NULL,
    list_name TEXT NOT NULL,
    port INTEGER NOT NULL,
    direction TEXT NOT NULL,
    until INTEGER NOT NULL,
    allowed JSON,
    time INTEGER NOT NULL,
    stopped INTEGER NOT NULL,
    last_stopped INTEGER NOT NULL
);
CREATE TABLE documents (
    kind TEXT NOT NULL,
    "key" TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (kind, "key")
);
CREATE TABLE actors (
    id INTEGER NOT NULL,
    app_id INTEGER NOT NULL,
    behalf_id INTEGER,
    PRIMARY KEY (id),
    FOREIGN KEY(app_id) REFERENCES apps (id),
    FOREIGN KEY(behalf_id) REFERENCES apps (id)
);
CREATE INDEX ix_actors_app_id ON actors (app_id);
CREATE TABLE programs (
    id INTEGER NOT NULL,
    actor_id INTEGER NOT NULL,
    path TEXT,
    executable TEXT,
    parent TEXT,
    uid INTEGER,
    stamp TEXT,
    unknown_because TEXT,
    client TEXT,
    chain TEXT,
    unit TEXT,
    container TEXT,
    is_on_socket BOOLEAN NOT NULL,
    sha256 TEXT,
    package TEXT,
    origin TEXT,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(actor_id) REFERENCES actors (id)
);
CREATE INDEX programs_by_actor ON programs (actor_id, path);
