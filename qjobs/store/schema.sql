-- Amounts are whole millionths of a US dollar. Times are seconds since 1970, in UTC.

CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- One row. The database itself refuses any change that would break the budget.
CREATE TABLE purse (
    budget INTEGER NOT NULL,
    spent INTEGER NOT NULL,
    reserved INTEGER NOT NULL,
    CONSTRAINT within_budget CHECK (spent + reserved <= budget)
);
INSERT INTO purse VALUES (0, 0, 0);

CREATE TABLE parts (name TEXT PRIMARY KEY, digest TEXT NOT NULL);

CREATE TABLE orders (
    key TEXT PRIMARY KEY,
    document TEXT NOT NULL,
    circuits INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    shots INTEGER NOT NULL
);

CREATE TABLE attempts (
    name TEXT PRIMARY KEY,
    batch TEXT NOT NULL,
    number INTEGER NOT NULL,
    token TEXT NOT NULL,
    circuits TEXT NOT NULL,
    price INTEGER NOT NULL,
    sent_at REAL NOT NULL,
    state TEXT NOT NULL,
    task TEXT UNIQUE,
    ended_at REAL,
    charged INTEGER NOT NULL DEFAULT 0,
    measured TEXT NOT NULL DEFAULT '',
    measured_count INTEGER NOT NULL DEFAULT 0,
    failure TEXT
);
CREATE INDEX attempts_by_batch ON attempts (batch);

CREATE TABLE requests (attempt TEXT PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE calibrations (seen_at REAL NOT NULL, capabilities TEXT NOT NULL UNIQUE);

CREATE TRIGGER attempt_added AFTER INSERT ON attempts BEGIN
    UPDATE purse SET reserved = reserved + NEW.price;
END;

CREATE TRIGGER attempt_changed AFTER UPDATE OF price, ended_at, charged ON attempts BEGIN
    UPDATE purse SET
        spent = spent + NEW.charged - OLD.charged,
        reserved = reserved + NEW.price * (NEW.ended_at IS NULL) - OLD.price * (OLD.ended_at IS NULL);
END;

CREATE TRIGGER attempt_released AFTER DELETE ON attempts BEGIN
    UPDATE purse SET reserved = reserved - OLD.price * (OLD.ended_at IS NULL);
END;
