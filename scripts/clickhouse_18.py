#!/usr/bin/env python3
"""Passes requests to a ClickHouse 18.16 server, without what that version lacks. Prints its URL."""

import os
import re
import sys
import urllib.error
import urllib.parse
import urllib.request

from clickhouse_front import serve

KNOWN_SETTINGS = {
    "database",
    "insert_deduplicate",
    "insert_distributed_sync",
    "load_balancing",
    "output_format_json_quote_64bit_integers",
    "prefer_localhost_replica",
}
REWRITES = [
    (r"\nTTL [^\n]*", ""),
    (r",\s*INDEX [^\n]*", ""),
    (r", min_compress_block_size = \d+", ""),
    (r"COLUMN IF (NOT )?EXISTS", "COLUMN"),
    (r" SYNC$", ""),
    (r"SimpleAggregateFunction\(\w+, (\w+)\)", r"\1"),
    ("AggregatingMergeTree", "MergeTree"),
    (r"LowCardinality\((Nullable\(String\)|String)\)", r"\1"),
    ("toInt128", "toInt64"),
    (r"sign\(charged\)", "if(charged < 0, -1, 1)"),
    (r"(TABLE (IF (NOT )?EXISTS )?| AS )(\w+_(local|dist))", r"\1default.\4"),
]


def literal(value: str, kind: str, is_list: bool) -> str:
    """That version has no parameters. Texts come escaped as its literals need."""
    return f"IN ({value[1:-1]})" if is_list else f"'{value}'" if kind == "String" else value


def forward(sql: str, data: bytes, parameters: dict[str, str], settings: dict[str, str]) -> bytes:
    for pattern, replacement in REWRITES:
        sql = re.sub(pattern, replacement, sql)
    sql = re.sub(r"(IN )?\{(\w+):([\w()]+)\}", lambda m: literal(parameters[m[2]], m[3], bool(m[1])), sql)
    query = {name: value for name, value in settings.items() if name in KNOWN_SETTINGS}
    if re.match(r"ALTER TABLE \S+_dist ON", sql):
        # That version alters only replicated tables across a cluster that has replicas.
        nodes = os.environ["TEST_CLICKHOUSE_NODES"].split()
        return b"".join(post(node, query, re.sub(r" ON CLUSTER \S+", "", sql).encode()) for node in nodes)
    return post(sys.argv[1], query, sql.encode() + b"\n" + data)


def post(server: str, query: dict[str, str], body: bytes) -> bytes:
    try:
        with urllib.request.urlopen(f"{server}/?{urllib.parse.urlencode(query)}", body) as response:
            answer: bytes = response.read()
            return answer
    except urllib.error.HTTPError as error:
        raise RuntimeError(error.read().decode()) from error


if __name__ == "__main__":
    serve(forward, 0)
