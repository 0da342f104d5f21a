"""Profiles the shop with Pyroscope's client, set up as `perftrail token create` says."""

import os

import pyroscope  # type: ignore[import-untyped, unused-ignore]
import shop

pyroscope.configure(
    application_name="shop",
    server_address=os.environ["SERVER_ADDRESS"],
    basic_auth_username="perftrail",
    basic_auth_password=os.environ["TOKEN"],
    tags={"release": "shop@1"},
)
# The client sends every ten seconds.
for _ in range(24):
    shop.checkout()
pyroscope.shutdown()
