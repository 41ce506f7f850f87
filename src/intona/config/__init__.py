"""Typed settings: `schema` declares them, `load` reads and checks them."""
