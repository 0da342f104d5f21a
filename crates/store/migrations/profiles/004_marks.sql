-- How far the index has followed the archive, by the code of each `Mark`.
CREATE TABLE marks (mark INTEGER PRIMARY KEY, value INTEGER NOT NULL) STRICT;
INSERT INTO marks SELECT 0, hour FROM watermark;
DROP TABLE watermark;
